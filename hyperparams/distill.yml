# A student that sees images: the `pixels` presets. distill_history.yml has the other set.
# Its action_repeat, env_kwargs and the like are its teacher's.

default: &default
  n_timesteps: 3e5
  pixels: &images {size: 32, quality: fast, antialias: 2}
  frame_stack: 3
  overlap: true
  n_envs: 8
  gradient_steps: 2
  buffer_size: 3e5
  learning_rate: lin_2e-3
  recent_share: 0.5
  policy_kwargs: {net_arch: [256, 256]}

"*-v[45]": *default
Task: *default
Locomotion:
  pixels: {<<: *images, with_state: true}  # No image shows its command.
dmc-*: *default

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 3e-4, high: 6e-3, log: true, schedule: linear}
  batch_size: [32, 64, 128]
  teacher_fades: {low: 0.01, high: 0.5, log: true}
