# A student that sees images: the `pixels` presets. distill_history.yml has the other set.
# Its action_repeat, env_kwargs and the like are its teacher's.

default: &default
  n_timesteps: 1.5e5
  pixels: &images {size: 32, quality: fast, antialias: 2}
  frame_stack: 3
  overlap: true
  n_envs: 8
  gradient_steps: 4  # With fewer, the update waits for the core that draws.
  buffer_size: 3e5
  learning_rate: lin_2e-3
  recent_share: 0.5
  policy_kwargs: {net_arch: [256, 256]}

"*-v[45]": *default
Task: *default
Locomotion:
  pixels: {<<: *images, with_state: true}  # No image shows its command.
dmc-*: *default

# From Gymnasium's own views, these robots are specks in so small an image.
Reacher-v5:
  env_kwargs: {default_camera_config: {distance: 0.65, elevation: -90, lookat: [0, 0, 0]}}
Pusher-v5:
  env_kwargs: {default_camera_config: {distance: 1.6, elevation: -60, lookat: [0.35, -0.3, -0.25]}}
InvertedDoublePendulum-v5:
  env_kwargs: {default_camera_config: {distance: 2.8, elevation: 0, lookat: [0, 0, 0.6]}}

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 3e-4, high: 6e-3, log: true, schedule: linear}
  batch_size: [32, 64, 128]
  teacher_fades: {low: 0.01, high: 0.5, log: true}
