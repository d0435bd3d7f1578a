# SAC-AE: the `cpu` presets, which learn on a laptop. `--preset paper` uses sac_ae_paper.yml.
# docs/configuration.md explains the keys and how entries are layered.

# The random shifts and the rarer steps of the autoencoder are not the paper's.
_light: &light
  n_timesteps: 4e5
  pixels: {size: 48, quality: fast}
  frame_stack: 3
  action_repeat: 4
  reward_scale: 0.25  # 1 / action_repeat, so that values need not grow far
  gamma: 0.98
  n_steps: 3
  n_envs: 8
  train_freq: 1
  gradient_steps: 2
  buffer_size: 4e5
  learning_starts: 4000
  learning_rate: lin_1e-3
  ent_coef_learning_rate: 2e-4
  tau: 0.03
  batch_size: 64
  policy_delay: 1
  target_update_interval: 1
  decoder_update_interval: 4
  shift: 2
  policy_kwargs: {net_arch: [256, 256], channels: 16, strides: [2, 2, 1]}

# The dm_control suite. Not measured.
dmc-*: *light

# Measured on dmc-cartpole-swingup alone: see docs/pixels.md.
dmc-cartpole-*:
  n_timesteps: 1.6e5
  action_repeat: 8
  reward_scale: 0.125
  gamma: 0.97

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
  ent_coef_start: {low: 0.01, high: 0.3, log: true}
  latent_penalty: {low: 1e-7, high: 1e-4, log: true}
