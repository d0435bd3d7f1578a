dmc-cartpole-swingup:
  action_repeat: 1
  batch_size: 8
  buffer_size: 1000
  decoder_update_interval: 4
  ent_coef_learning_rate: 0.0002
  episode_length: 25
  frame_stack:
    n: 3
    padding: first
  gamma: 0.97
  learning_rate: 0.001
  learning_starts: 40
  n_envs: 1
  n_steps: 3
  n_timesteps: 64
  normalize: false
  pixels:
    size:
    - 12
    - 12
    quality: fast
    with_state: false
  policy_delay: 1
  policy_kwargs:
    net_arch:
    - 8
    channels: 2
    strides:
    - 2
    - 2
    features_dim: 4
  precision: auto
  replay_buffer_class: sb3_mujoco.algorithms.frames.buffer.FrameReplayBuffer
  reward_scale: 0.125
  shift: 2
  target_update_interval: 1
  tau: 0.03
  train_freq: 2
