Hopper-v5:
  action_repeat: 1
  batch_size: 16
  buffer_size: 48
  episode_length: 25
  fit_returns: true
  gradient_steps: 4
  hold_noise: 16
  learning_rate: 0.001
  learning_starts: 16
  n_envs: 2
  n_steps: 3
  n_timesteps: 64
  normalize: false
  policy_delay: 2
  policy_kwargs:
    net_arch:
    - 4
    n_atoms: 11
    n_critics: 1
  precision: fp32
  tau: 0.02
