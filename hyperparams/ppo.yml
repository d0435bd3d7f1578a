# PPO. docs/configuration.md explains the keys and how entries are layered.

# The dm_control suite. Not measured.
dmc-*:
  n_timesteps: 1e6
  n_envs: 8
  normalize: true
  n_steps: 256
  batch_size: 256
  learning_rate: lin_5e-4
  action_repeat: 2
  policy_kwargs: {log_std_init: -0.5}

# Your own subclass of sm.Task.
Task:
  n_timesteps: 5e6
  n_envs: 64
  normalize: true
  n_steps: 64
  batch_size: 512
  n_epochs: 5
  learning_rate: lin_1e-3
  policy_kwargs: {net_arch: [128, 128], log_std_init: -0.7, activation_fn: nn.ELU}

# MuJoCo Playground, which steps many envs for the price of few. Not measured.
playground-*:
  n_timesteps: 1e6
  n_envs: 64
  action_repeat: 4
  gamma: 0.98
  normalize: true
  n_steps: 64
  batch_size: 256
  learning_rate: lin_1e-3
  policy_kwargs: {log_std_init: -0.5}

# Measured: see docs/results.md. With a repeat of 2, the swing-up came late and unreliably.
playground-CartpoleSwingup:
  n_timesteps: 1e5
  n_envs: 16
  action_repeat: 8
  gamma: 0.97

# Gymnasium's MuJoCo tasks. Not measured, except for the hopper.
_gymnasium: &gymnasium
  n_timesteps: 1e6
  normalize: true
  learning_rate: lin_3e-4

# Measured on v5: see docs/results.md.
Hopper-v[45]:
  <<: *gymnasium
  n_envs: 4  # With one env and small batches, it ends far lower.
  n_steps: 512
  batch_size: 256
HalfCheetah-v[45]: *gymnasium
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
