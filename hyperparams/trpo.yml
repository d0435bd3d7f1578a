# TRPO. docs/configuration.md explains the keys and how entries are layered.

# The dm_control suite. Not measured.
dmc-*:
  n_timesteps: 1e6
  n_envs: 4
  normalize: true
  n_steps: 512
  cg_max_steps: 25
  n_critic_updates: 20
  target_kl: 0.02
  action_repeat: 2

# Gymnasium's MuJoCo tasks. Not measured.
_gymnasium: &gymnasium
  n_timesteps: 1e6
  n_envs: 4
  normalize: true
  n_steps: 512
  cg_max_steps: 25
  n_critic_updates: 20
  target_kl: 0.02

HalfCheetah-v[45]: *gymnasium
Hopper-v[45]: *gymnasium
Walker2d-v[45]: *gymnasium
Ant-v[45]: *gymnasium
Humanoid-v[45]:
  <<: *gymnasium
  n_timesteps: 1e7
HumanoidStandup-v[45]:
  <<: *gymnasium
  n_timesteps: 1e7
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
  normalize: true
