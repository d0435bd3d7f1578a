<mujoco model="pogo">
  <option timestep="0.004"/>
  <default>
    <joint damping="1" armature="0.02"/>
    <geom friction="1" rgba="0.9 0.55 0.2 1"/>
  </default>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.5 0.65 0.8" rgb2="0.1 0.1 0.2" width="64" height="64"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.25 0.3 0.35" rgb2="0.35 0.4 0.45" width="64" height="64"/>
    <material name="tiles" texture="tiles" texrepeat="1 1" texuniform="true"/>
  </asset>
  <worldbody>
    <light pos="0 -2 4" dir="0 0.4 -1" directional="true"/>
    <geom name="floor" type="plane" size="0 0 0.1" material="tiles" rgba="1 1 1 1"/>
    <body name="torso" pos="0 0 0.7">
      <camera name="side" mode="trackcom" pos="0 -2.5 0.2" xyaxes="1 0 0 0 0.15 1"/>
      <joint name="x" type="slide" axis="1 0 0" damping="0" armature="0"/>
      <joint name="z" type="slide" axis="0 0 1" damping="0" armature="0"/>
      <joint name="pitch" axis="0 1 0" damping="0" armature="0"/>
      <geom name="torso" type="capsule" fromto="-0.25 0 0 0.25 0 0" size="0.07" mass="4"/>
      <body name="thigh">
        <joint name="hip" axis="0 1 0" range="-45 45"/>
        <geom name="thigh" type="capsule" fromto="0 0 0 0 0 -0.3" size="0.035" mass="0.4"/>
        <body name="shin" pos="0 0 -0.3">
          <joint name="spring" type="slide" axis="0 0 1" range="-0.1 0.2" stiffness="600" damping="5"/>
          <geom name="shin" type="capsule" fromto="0 0 0 0 0 -0.3" size="0.02" mass="0.2"/>
          <!-- With a priority, a contact takes this geom's friction and not the larger one. -->
          <geom name="foot" pos="0 0 -0.3" size="0.045" mass="0.1" priority="1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="hip" joint="hip" gear="15" ctrlrange="-1 1"/>
    <motor name="spring" joint="spring" gear="80" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
