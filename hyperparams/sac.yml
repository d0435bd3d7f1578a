# SAC. docs/configuration.md explains the keys and how entries are layered.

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
  policy_kwargs: {net_arch: {pi: [128, 128], qf: [256, 256]}}

# Measured: see docs/performance.md. Small networks and long actions buy many more frames per second.
dmc-cheetah-run:
  n_timesteps: 3e5
  action_repeat: 4
  n_steps: 2
  gamma: 0.98
  learning_rate: lin_2e-3
  policy_kwargs: {net_arch: [128, 128], n_critics: 1}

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

default:
  n_timesteps: 1e5
  learning_starts: 1000
