Rig:
  action_repeat: 1
  batch_size: 16
  buffer_size: 48
  ent_coef: auto_0.05
  episode_length: 25
  gradient_steps: 4
  learning_rate: 0.001
  learning_starts: 16
  n_envs: 2
  n_steps: 3
  n_timesteps: 64
  normalize:
    norm_obs: true
    norm_reward: true
    clip_obs: 10.0
    clip_reward: 10.0
    epsilon: 1.0e-08
  policy_delay: 2
  policy_kwargs:
    net_arch:
    - 8
  precision: fp32
  randomize:
    body_pos:
      add:
      - 1.0
      - 2.0
      names:
      - ball
    geom_friction:
      range:
      - 0.1
      - 0.2
    action_delay:
    - 3
    - 3
  tau: 0.01
