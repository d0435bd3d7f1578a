# For a user's off-policy algorithm that inherits from no built-in one, as on `AutogradAlgorithm`.
# docs/configuration.md explains the keys and how entries are layered. Nothing here was measured.

dmc-*: &suite
  n_timesteps: 2.5e5
  action_repeat: 2
  n_envs: 4
  gradient_steps: 2
  normalize: {norm_obs: true, norm_reward: false}
  learning_starts: 5000
  learning_rate: lin_1e-3
  n_steps: 3
  policy_kwargs: {net_arch: [128, 128]}

playground-*: *suite

"*-v[45]":
  n_timesteps: 1e6
  learning_starts: 10000

# Your own subclass of sm.Task. Not measured.
Task:
  <<: *suite
  action_repeat: 1

default:
  n_timesteps: 1e5
  learning_starts: 1000

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 1e-4, high: 4e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  batch_size: [64, 128, 256, 512]
  n_steps: {low: 1, high: 5}
  policy_kwargs.net_arch: [[64, 64], [128, 128], [256, 256]]
  tau: {low: 0.002, high: 0.05, log: true}
