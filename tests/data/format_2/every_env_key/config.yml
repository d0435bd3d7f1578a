dmc-cartpole-swingup:
  action_repeat: 2
  batch_size: 16
  buffer_size: 1000
  delay_reward: 3
  discretize:
    bins: 3
    factored: false
    grid: ends
  distractors:
    mode: color_hard
    noise_dims: 2
    noise_scale:
    - 1.0
  encoder: tests.user_code.Encoder
  env_wrapper:
  - gymnasium.wrappers.TimeLimit:
      max_episode_steps: 20
  episode_length: 50
  exploration_final_eps: 0.02
  exploration_fraction: 0.2
  frame_stack:
    n: 2
    padding: first
  gamma: 0.98
  learning_rate: 0.001
  learning_starts: 40
  n_envs: 2
  n_steps: 3
  n_timesteps: 64
  normalize:
    norm_obs: true
    norm_reward: true
    clip_obs: 10.0
    clip_reward: 10.0
    epsilon: 1.0e-08
  pixels:
    size:
    - 12
    - 12
    quality: fast
    with_state: true
  policy_kwargs:
    net_arch:
    - 16
    - 16
  precision: auto
  reward_scale: 5.0
  target_update_interval: 30
  train_freq: 1
