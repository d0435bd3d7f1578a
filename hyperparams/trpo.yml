# TRPO. docs/configuration.md explains the keys and how entries are layered.

# The dm_control suite. Not measured.
dmc-*: &suite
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

# Your own subclass of sm.Task. Not measured.
Task:
  <<: *suite
  action_repeat: 1

default:
  n_timesteps: 1e5
  normalize: true

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 1e-4, high: 3e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  gae_lambda: [0.8, 0.9, 0.95, 0.98, 1.0]
  normalize: [false, true]
  policy_kwargs.log_std_init: {low: -2, high: 0.5}
  n_steps: [256, 512, 1024, 2048]
  target_kl: {low: 0.002, high: 0.05, log: true}
  n_critic_updates: [5, 10, 20]
