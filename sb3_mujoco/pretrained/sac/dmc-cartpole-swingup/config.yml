dmc-cartpole-swingup:
  action_repeat: 6
  critic_reduction: mean
  ent_coef: auto_0.05
  gamma: 0.98
  gradient_steps: 2
  learning_rate: lin_0.002
  learning_starts: 5000
  n_envs: 4
  n_timesteps: 120000
  normalize:
    norm_obs: true
    norm_reward: false
    clip_obs: 10.0
    clip_reward: 10.0
    epsilon: 1.0e-08
  policy_delay: 2
  policy_kwargs:
    net_arch:
    - 128
    - 128
  precision: auto
  target_entropy: -2.0
  tau: 0.02
