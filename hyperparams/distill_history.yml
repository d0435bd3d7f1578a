# A student that sees its latest states, and nothing privileged: the `history` presets.

default: &default
  n_timesteps: 5e5
  frame_stack: 5
  n_envs: 64
  gradient_steps: 8
  batch_size: 128
  buffer_size: 2e5
  learning_starts: 5000
  learning_rate: lin_2e-3
  recent_share: 0.5
  policy_kwargs: {net_arch: [256, 128]}

"*-v[45]": *default
Task: *default
dmc-*: *default
