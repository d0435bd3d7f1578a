# XQC: the `pixels` presets, which learn from small images alone. docs/pixels.md has their scores.

default: &default
  n_timesteps: 4e5
  pixels: &images {size: 32, quality: fast, antialias: 2}
  frame_stack: 3
  overlap: true
  n_envs: 8
  gradient_steps: 2
  batch_size: 64
  buffer_size: 3e5
  learning_starts: 2000
  policy_delay: 2
  learning_rate: lin_1e-3
  gamma: 0.98
  tau: 0.02
  n_steps: 3
  hold_noise: 16
  entropy_drop: 1
  recent_share: 0.5
  actor_average: 1000
  shift: 2
  policy_kwargs:
    net_arch: {pi: [128, 128], qf: [128, 128, 128]}
    n_critics: 1
    norm: layer

"*-v[45]": *default
Task: *default
Locomotion:
  pixels: {<<: *images, with_state: true}  # No image shows its command.
dmc-*:
  <<: *default
  action_repeat: 2
dmc-* if period < 0.02:
  action_repeat: 4

# From Gymnasium's own views, these robots are specks in so small an image.
Reacher-v5:
  env_kwargs: {default_camera_config: {distance: 0.65, elevation: -90, lookat: [0, 0, 0]}}
Pusher-v5:
  env_kwargs: {default_camera_config: {distance: 1.6, elevation: -60, lookat: [0.35, -0.3, -0.25]}}
InvertedDoublePendulum-v5:
  env_kwargs: {default_camera_config: {distance: 2.8, elevation: 0, lookat: [0, 0, 0.6]}}
