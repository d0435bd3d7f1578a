playground-CartpoleSwingup:
  action_repeat: 1
  batch_size: 32
  episode_length: 25
  gamma: 0.97
  learning_rate: 0.001
  n_envs: 2
  n_epochs: 2
  n_steps: 16
  n_timesteps: 64
  normalize:
    norm_obs: true
    norm_reward: true
    clip_obs: 10.0
    clip_reward: 10.0
    epsilon: 1.0e-08
  policy_kwargs:
    net_arch:
    - 16
    - 16
  precision: auto
