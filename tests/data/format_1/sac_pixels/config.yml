dmc-cartpole-swingup:
  action_repeat: 1
  batch_size: 16
  buffer_size: 50
  ent_coef: auto_0.1
  episode_length: 10
  frame_stack:
    n: 2
    padding: first
  learning_rate: lin_0.001
  learning_starts: 40
  n_envs: 2
  n_steps: 3
  n_timesteps: 64
  normalize:
    norm_obs: true
    norm_reward: false
    clip_obs: 10.0
    clip_reward: 10.0
    epsilon: 1.0e-08
  pixels:
    size:
    - 8
    - 8
    quality: fast
    with_state: false
  policy: MlpPolicy
  policy_kwargs:
    net_arch:
    - 4
  precision: fp32
