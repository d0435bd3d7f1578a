Rig:
  action_repeat: 1
  batch_size: 8
  buffer_size: 100
  gamma: 0.99
  learning_starts: 16
  n_envs: 1
  n_timesteps: 32
  normalize: false
  policy_kwargs:
    net_arch:
    - 4
    n_atoms: 11
    n_critics: 1
  precision: fp32
