dmc-cartpole-swingup:
  action_repeat: 1
  batch_size: 16
  buffer_size: 1000
  ent_coef: auto_0.1
  episode_length: 25
  learning_rate: 0.001
  learning_starts: 40
  n_envs: 1
  n_steps: 3
  n_timesteps: 64
  normalize:
    norm_obs: true
    norm_reward: true
    clip_obs: 10.0
    clip_reward: 10.0
    epsilon: 1.0e-08
  policy_kwargs:
    net_arch:
    - 8
    n_quantiles: 5
  precision: auto
