# XQC: the `cpu` presets, chosen for the best score in each minute of one core.
# docs/hard_tasks.md has their scores and the reasons. xqc_paper.yml has the paper's settings.

default: &default
  n_timesteps: 1.5e6
  n_envs: 16
  gradient_steps: 2
  batch_size: 128
  policy_delay: 2
  learning_rate: lin_2e-3
  tau: 0.02
  n_steps: 3
  hold_noise: 16
  kept_share: 0.2  # Without old failures in its buffer, it unlearns a task that it has solved.
  actor_average: 2500  # The latest weights are jittery: a walker's can fall at its first step.
  policy_kwargs: &networks
    net_arch: {pi: [128, 128], qf: [128, 128, 128]}
    n_critics: 1
    actor_momentum: 0.03

# Bodies with many joints need wider networks, and more updates for each timestep.
_large: &large
  buffer_size: 5e5
  gradient_steps: 4
  learning_rate: lin_1e-3
  gamma: 0.98
  policy_kwargs:
    <<: *networks
    net_arch: {pi: [256, 256], qf: [256, 256]}

# Gymnasium's MuJoCo tasks. The lengths are chosen for about 20 minutes of one core, or less.
"*-v[45]": *default
Ant-v[45]:
  n_timesteps: 2e6
HalfCheetah-v[45]:
  n_timesteps: 7.2e5
  learning_starts: 20000
  gradient_steps: 12
  learning_rate: lin_5e-4
  gamma: 0.98
  n_steps: 1
  hold_noise: 1
  policy_kwargs:
    <<: *networks
    net_arch: {pi: [128, 128, 128], qf: [128, 128, 128, 128]}
Humanoid*-v[45]:
  <<: *large
  n_timesteps: 6.4e5
  gamma: 0.99
Hopper-v[45]: &falls
  gamma: 0.995  # Staying upright needs a longer horizon.
Walker2d-v[45]:
  <<: *falls
  n_timesteps: 3e6
  episode_length: 400  # With fewer starts to learn from, it may fall in its first steps.
  eval_env_kwargs: {episode_length: 1000}
Swimmer-v[45]:
  gamma: 0.999  # Not measured.

Task: *default

dmc-*:
  <<: *default
  action_repeat: 2

dmc-quadruped-*:
  n_timesteps: 1.1e6  # Its physics is slow.

dmc-hopper-hop:
  n_timesteps: 1.8e6  # It is still improving at the usual length.

dmc-finger-spin:
  action_repeat: 1  # With 2, it settles for a slower spin.

# Each episode has one goal, so short episodes show more goals. Scores are for whole episodes.
_goals: &goals
  episode_length: 250
  eval_env_kwargs: {episode_length: 1000}
  gamma: 0.97

dmc-finger-turn_*: *goals
dmc-reacher-*: *goals

# Where one action changes the return very little, exploration noise hides its effect.
_quiet: &quiet
  hold_noise: 1
  target_entropy_per_action: -1.5

dmc-acrobot-swingup:
  <<: *quiet
  n_timesteps: 1.4e6
  gradient_steps: 4
  target_entropy_per_action: -3
dmc-fish-swim:
  <<: [*quiet, *goals]
  n_timesteps: 1.1e6
  action_repeat: 4
  episode_length: 400
  gamma: 0.95

dmc-dog-*: *large
dmc-humanoid*: *large

# The arm's physics is slow, and its episodes are short. Measured on reach_site_features only.
dmc-manipulation-*:
  n_timesteps: 1.5e5
  gradient_steps: 8
  gamma: 0.95

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 3e-4, high: 6e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  batch_size: [64, 128, 256]
  n_steps: {low: 1, high: 5}
  tau: {low: 0.005, high: 0.1, log: true}
  target_entropy_per_action: {low: -1.5, high: 0.3}
  hold_noise: [1, 16]
