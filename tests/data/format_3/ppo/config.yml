dmc-cartpole-swingup:
  action_repeat: 1
  batch_size: 16
  callback:
  - stable_baselines3.common.callbacks.StopTrainingOnMaxEpisodes:
      max_episodes: 1000
  episode_length: 25
  learning_rate: 0.001
  n_envs: 2
  n_epochs: 1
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
    - 8
  precision: fp32
