tests.user_code:Goal:
  action_repeat: 1
  batch_size: 16
  buffer_size: 200
  episode_length: 25
  learning_rate: 0.001
  learning_starts: 40
  n_envs: 1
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
  replay_buffer_class: stable_baselines3.HerReplayBuffer
