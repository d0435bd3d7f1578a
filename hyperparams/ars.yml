# ARS. docs/configuration.md explains the keys and how entries are layered.

# The dm_control suite. Not measured.
dmc-*: &suite
  n_timesteps: 3e6
  action_repeat: 2
  policy: LinearPolicy
  normalize: {norm_obs: true, norm_reward: false}
  learning_rate: 0.02
  delta_std: 0.03
  n_delta: 8
  n_top: 4

# Gymnasium's MuJoCo tasks; the locomotion values follow RL Zoo's. Not measured.
_gymnasium: &gymnasium
  n_timesteps: 2e6
  policy: LinearPolicy
  normalize: {norm_obs: true, norm_reward: false}
  learning_rate: 0.02
  delta_std: 0.03
  n_delta: 8
  n_top: 4

HalfCheetah-v[45]:
  <<: *gymnasium
  n_timesteps: 1.25e7
  n_delta: 32
Hopper-v[45]:
  <<: *gymnasium
  n_timesteps: 7e6
  learning_rate: 0.01
  delta_std: 0.025
  alive_bonus_offset: -1
Walker2d-v[45]:
  <<: *gymnasium
  n_timesteps: 7.5e7
  learning_rate: 0.03
  delta_std: 0.025
  n_delta: 40
  n_top: 30
  alive_bonus_offset: -1
Ant-v[45]:
  <<: *gymnasium
  n_timesteps: 7.5e7
  learning_rate: 0.015
  delta_std: 0.025
  n_delta: 60
  n_top: 20
  alive_bonus_offset: -1
Humanoid-v[45]:
  <<: *gymnasium
  n_timesteps: 2.5e8
  delta_std: 0.0075
  n_delta: 256
  n_top: 256
  alive_bonus_offset: -5
HumanoidStandup-v[45]: *gymnasium
Swimmer-v[45]:
  <<: *gymnasium
  delta_std: 0.01
  n_delta: 1
  n_top: 1
  normalize: false
Reacher-v[45]: *gymnasium
Pusher-v[45]: *gymnasium
InvertedPendulum-v[45]: *gymnasium
InvertedDoublePendulum-v[45]: *gymnasium

# Your own subclass of sm.Task. Not measured.
Task:
  <<: *suite
  action_repeat: 1

default:
  n_timesteps: 5e5
  policy: LinearPolicy
  normalize: {norm_obs: true, norm_reward: false}
  learning_rate: 0.02
  delta_std: 0.03
  n_delta: 8
  n_top: 4

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 1e-3, high: 0.1, log: true}
  delta_std: {low: 0.005, high: 0.2, log: true}
  n_delta: [8, 16, 32]
  n_top: [2, 4, 8]
