# CrossQ. docs/configuration.md explains the keys and how entries are layered.

# The dm_control suite. Not measured.
dmc-*: &suite
  n_timesteps: 2.5e5
  action_repeat: 2
  n_envs: 2
  learning_starts: 5000
  policy_kwargs: {net_arch: {pi: [256, 256], qf: [512, 512]}}

# MuJoCo Playground. Not measured.
playground-*: *suite

# Gymnasium's MuJoCo tasks. Not measured.
_gymnasium: &gymnasium
  n_timesteps: 1e6
  learning_starts: 5000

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

default:
  n_timesteps: 1e5
  learning_starts: 1000
