dmc-reacher-hard:
  action_repeat: 2
  ent_coef: auto_0.05
  gamma: 0.97
  gradient_steps: 1
  learning_rate: lin_0.002
  learning_starts: 5000
  n_envs: 4
  n_timesteps: 400000
  normalize:
    norm_obs: true
    norm_reward: false
    clip_obs: 10.0
    clip_reward: 10.0
    epsilon: 1.0e-08
  policy_delay: 2
  policy_kwargs:
    net_arch:
    - 128
    - 128
  precision: auto
  tau: 0.01
