dmc-cartpole-swingup:
  action_repeat: 1
  delta_std: 0.03
  episode_length: 16
  learning_rate: 0.001
  n_delta: 2
  n_envs: 1
  n_timesteps: 64
  n_top: 1
  normalize:
    norm_obs: true
    norm_reward: true
    clip_obs: 10.0
    clip_reward: 10.0
    epsilon: 1.0e-08
  policy: LinearPolicy
  precision: auto
