dmc-cartpole-swingup:
  action_repeat: 1
  batch_size: 8
  buffer_size: 80
  episode_length: 25
  frame_stack:
    n: 2
    padding: first
  gamma: 0.97
  learning_rate: lin_0.001
  learning_starts: 40
  n_envs: 1
  n_timesteps: 128
  normalize: false
  pixels:
    size:
    - 8
    - 8
    quality: fast
    with_state: false
  policy_kwargs:
    net_arch:
    - 4
    channels: 2
    strides:
    - 2
    features_dim: 4
  precision: fp32
  reward_scale: 0.125
  saturation_penalty: 0.01
  shift: 2
  stddev_end: 0.2
  stddev_timesteps: 40000
  tau: 0.03
  train_freq: 2
