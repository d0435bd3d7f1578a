dmc-finger-spin:
  action_repeat: 1
  ent_coef: auto_0.05
  gamma: 0.98
  gradient_steps: 3
  learning_rate: lin_0.004
  learning_starts: 5000
  n_envs: 6
  n_timesteps: 240000
  normalize:
    norm_obs: true
    norm_reward: false
    clip_obs: 10.0
    clip_reward: 10.0
    epsilon: 1.0e-08
  policy_delay: 1
  policy_kwargs:
    net_arch:
    - 128
    - 128
    n_critics: 1
  precision: auto
  tau: 0.08
