# Recurrent PPO. docs/configuration.md explains the keys and how entries are layered.

# The dm_control suite. Not measured.
dmc-*: &suite
  n_timesteps: 1e6
  n_envs: 8
  normalize: true
  n_steps: 256
  batch_size: 256
  learning_rate: lin_5e-4
  action_repeat: 2
  policy_kwargs: {lstm_hidden_size: 64, log_std_init: -0.5}

# Gymnasium's MuJoCo tasks. Not measured.
_gymnasium: &gymnasium
  n_timesteps: 1e6
  n_envs: 8
  normalize: true
  n_steps: 256
  batch_size: 256
  learning_rate: lin_5e-4
  policy_kwargs: {lstm_hidden_size: 64, log_std_init: -0.5}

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
  policy_kwargs: {lstm_hidden_size: 64}

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 1e-4, high: 3e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  gae_lambda: [0.8, 0.9, 0.95, 0.98, 1.0]
  normalize: [false, true]
  policy_kwargs.log_std_init: {low: -2, high: 0.5}
  n_steps: [128, 256, 512, 1024, 2048]
  batch_size: [32, 64, 128]
  n_epochs: [5, 10, 20]
  clip_range: [0.1, 0.2, 0.3]
  policy_kwargs.lstm_hidden_size: [32, 64, 128, 256]
