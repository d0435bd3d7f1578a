# DrQ-v2: the `cpu` presets, which learn on a laptop. `--preset paper` uses drqv2_paper.yml.
# docs/configuration.md explains the keys and how entries are layered.

_light: &light
  n_timesteps: 4e5
  pixels: {size: 48, quality: fast}
  frame_stack: 3
  action_repeat: 4
  reward_scale: 0.25  # 1 / action_repeat, so that values need not grow far
  gamma: 0.98
  n_envs: 8
  train_freq: 1
  gradient_steps: 2
  buffer_size: 4e5
  learning_starts: 1000
  learning_rate: lin_1e-3
  tau: 0.03
  batch_size: 64
  shift: 2
  saturation_penalty: 0.01
  stddev_end: 0.2
  stddev_timesteps: 2e5
  policy_kwargs: {net_arch: [256, 256], channels: 16, strides: [2, 2, 1]}

# The dm_control suite. Not measured.
dmc-*: *light

# Measured on dmc-cartpole-swingup alone: see docs/pixels.md.
dmc-cartpole-*:
  n_timesteps: 8e4
  action_repeat: 8
  reward_scale: 0.125
  gamma: 0.97
  stddev_timesteps: 4e4

# MuJoCo Playground and Gymnasium's MuJoCo tasks. Not measured.
playground-*: *light
HalfCheetah-v[45]: *light
Hopper-v[45]: *light
Walker2d-v[45]: *light
Ant-v[45]: *light
Humanoid*-v[45]: *light
Swimmer-v[45]: *light
Reacher-v[45]: *light
Pusher-v[45]: *light
Inverted*Pendulum-v[45]: *light

# Your own subclass of sm.Task. Not measured.
Task:
  <<: *light
  action_repeat: 1

# For envs whose observations are images already.
default:
  <<: *light
  pixels: false
  action_repeat: 1

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 1e-4, high: 2e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99]
  batch_size: [32, 64, 128, 256]
  n_steps: {low: 1, high: 4}
  tau: {low: 0.005, high: 0.05, log: true}
  policy_kwargs.features_dim: [32, 50, 100]
  shift: {low: 1, high: 4}
  stddev_end: {low: 0.05, high: 0.3}
