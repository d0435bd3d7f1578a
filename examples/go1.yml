# For go1.py. docs/own_robot.md has the results.
Go1:
  keep_presets: true
  n_timesteps: 1.5e6
  gamma: 0.97
  frame_stack: 3  # From a few timesteps the actor can tell its speed, and the delay.
  randomize:
    body_mass: {names: trunk, scale: [0.5, 3], also: body_inertia}  # A payload.
    geom_friction: {names: [FR, FL, RR, RL], range: [0.2, 1.2]}
    action_delay: [0, 2]
    observation_noise: 0.01
    pushes: {body: trunk, force: [0, 40], every_seconds: 3}
  eval_env_kwargs: {randomize: false}
