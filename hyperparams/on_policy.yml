# For a user's on-policy algorithm that inherits from no built-in one.
# docs/configuration.md explains the keys and how entries are layered. Nothing here was measured.

dmc-*: &suite
  n_timesteps: 1e6
  action_repeat: 2
  n_envs: 4
  normalize: true

playground-*: *suite

"*-v[45]":
  n_timesteps: 1e6
  normalize: true

# Your own subclass of sm.Task. Not measured.
Task:
  <<: *suite
  action_repeat: 1

default:
  n_timesteps: 1e5
  normalize: true

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 1e-4, high: 3e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  gae_lambda: [0.8, 0.9, 0.95, 0.98, 1.0]
  normalize: [false, true]
  policy_kwargs.log_std_init: {low: -2, high: 0.5}
