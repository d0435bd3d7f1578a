HalfCheetah-v5:
  action_repeat: 2
  batch_size: 16
  buffer_size: 1000
  episode_length: 50
  learning_rate: 0.001
  learning_starts: 40
  monitor_kwargs:
    info_keywords:
    - x_position
  n_envs: 2
  n_timesteps: 64
  noise_std: 0.2
  noise_type: ornstein-uhlenbeck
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
