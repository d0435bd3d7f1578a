<mujoco><compiler angle="radian"/><option gravity="4 0 -9.81"/><worldbody>
<geom name="floor" type="plane" size="5 5 .1"/>
<body name="leg" pos="0 0 1"><joint name="hip" axis="0 1 0" actuatorfrcrange="-80 80" damping="5"/>
<geom type="capsule" fromto="0 0 0 0 0 -.6" size=".05" mass="6"/></body>
<body name="finger" pos="1 0 1"><joint name="finger" type="slide" range="0 .04" damping="10"/><geom size=".02"/></body>
<body name="knee" pos="2 0 1"><joint name="knee" damping="2" armature=".01"/><geom size=".1"/></body>
<body name="foot" pos="3 0 .1"><joint name="x" type="slide" axis="1 0 0"/><joint name="z" type="slide" axis="0 0 1"/>
<geom name="foot" size=".1" contype="0" conaffinity="0"/></body>
<body name="ball" pos="0 2 3"><freejoint/><geom size=".05"/></body></worldbody>
<contact><pair geom1="floor" geom2="foot" friction="1 1"/></contact>
<actuator><motor name="hip" joint="hip"/><position name="finger" joint="finger" kp="100" ctrlrange="0 .04"/>
<position name="knee" joint="knee" kp="100" ctrlrange="0 3"/></actuator>
<keyframe><key qpos="0 0 .3 0 0 0 2 3 1 0 0 0" ctrl="0 0 .3"/></keyframe></mujoco>
