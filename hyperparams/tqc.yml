# TQC. docs/configuration.md explains the keys and how entries are layered.

# The dm_control suite. Not measured.
dmc-*: &suite
  n_timesteps: 5e5
  action_repeat: 2
  n_envs: 4
  normalize: {norm_obs: true, norm_reward: false}
  learning_starts: 5000
  n_steps: 3
  learning_rate: lin_1e-3
  ent_coef: auto_0.1

# MuJoCo Playground. Not measured.
playground-*: *suite

# Gymnasium's MuJoCo tasks. Not measured.
_gymnasium: &gymnasium
  n_timesteps: 1e6
  learning_starts: 10000

HalfCheetah-v[45]: *gymnasium
Hopper-v[45]: *gymnasium
Walker2d-v[45]: *gymnasium
Ant-v[45]: *gymnasium
Humanoid-v[45]:
  <<: *gymnasium
  n_timesteps: 2e6
HumanoidStandup-v[45]:
  <<: *gymnasium
  n_timesteps: 2e6
Swimmer-v[45]:
  <<: *gymnasium
  gamma: 0.9999
Reacher-v[45]:
  <<: *gymnasium
  n_timesteps: 3e5
Pusher-v[45]:
  <<: *gymnasium
  n_timesteps: 5e5
InvertedPendulum-v[45]:
  <<: *gymnasium
  n_timesteps: 2e5
InvertedDoublePendulum-v[45]:
  <<: *gymnasium
  n_timesteps: 3e5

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
  ent_coef: [auto, auto_0.1, auto_0.01]
  top_quantiles_to_drop_per_net: {low: 0, high: 5}
