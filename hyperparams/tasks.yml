# What a kind of task gets with every algorithm. It is laid on the algorithm's own presets.

Locomotion:
  randomize:
    body_mass: {scale: [0.8, 1.25], also: body_inertia}
    geom_friction: {range: [0.4, 1.2]}
    action_delay: [0, 1]
    observation_noise: 0.01
    pushes: {speed: [0, 0.5], every_seconds: 4}
  eval_env_kwargs: {randomize: false}  # Scores are for the model as it is.
  eval_freq: 200000  # The full model is slow. Only a preset can have this key.
