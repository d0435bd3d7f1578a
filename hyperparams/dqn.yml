# DQN on discretized actions. docs/configuration.md explains the keys and how entries are layered.
# The humanoids and the dog have too many action dimensions for one discrete action: use ppo.

# The dm_control suite. Not measured.
dmc-*: &suite
  n_timesteps: 5e5
  action_repeat: 4
  discretize: 3
  n_envs: 4
  normalize: {norm_obs: true, norm_reward: false}
  learning_starts: 2000
  learning_rate: lin_1e-3
  batch_size: 128
  gamma: 0.98
  n_steps: 3
  train_freq: 1
  target_update_interval: 500
  exploration_fraction: 0.2
  exploration_final_eps: 0.02
  policy_kwargs: {net_arch: [128, 128]}

dmc-quadruped-*:
  discretize: 2

# Measured: see docs/results.md.
dmc-cartpole-balance:
  n_timesteps: 1e5
  discretize: 5

# Gymnasium's MuJoCo tasks. Not measured.
_gymnasium: &gymnasium
  n_timesteps: 1e6
  discretize: 3
  normalize: {norm_obs: true, norm_reward: false}
  learning_starts: 10000
  learning_rate: lin_5e-4
  batch_size: 128
  n_steps: 3
  target_update_interval: 2000
  policy_kwargs: {net_arch: [256, 256]}

HalfCheetah-v[45]: *gymnasium
Hopper-v[45]: *gymnasium
Walker2d-v[45]: *gymnasium
Humanoid*-v[45]: *gymnasium
Swimmer-v[45]: *gymnasium
Reacher-v[45]: *gymnasium
Pusher-v[45]: *gymnasium
Inverted*Pendulum-v[45]: *gymnasium
Ant-v[45]:
  <<: *gymnasium
  discretize: 2

# Your own subclass of sm.Task. Not measured.
Task:
  <<: *suite
  action_repeat: 1

# For envs whose actions are discrete already.
default:
  n_timesteps: 1e5
  learning_starts: 1000
  target_update_interval: 1000

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 1e-4, high: 4e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  batch_size: [64, 128, 256, 512]
  n_steps: {low: 1, high: 5}
  policy_kwargs.net_arch: [[64, 64], [128, 128], [256, 256]]
  target_update_interval: {low: 100, high: 10000, log: true}
  exploration_fraction: {low: 0.02, high: 0.5}
  exploration_final_eps: {low: 0.005, high: 0.2, log: true}
