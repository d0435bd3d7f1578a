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
  n_envs: 2
  train_freq: 2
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

# Measured on dmc-cartpole-swingup alone: see docs/performance.md.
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

# For envs whose observations are images already.
default:
  <<: *light
  pixels: false
  action_repeat: 1
