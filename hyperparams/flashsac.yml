# FlashSAC: the `cpu` presets, which are not measured. flashsac_paper.yml has the paper's.

default: &default
  n_timesteps: 5e5
  n_envs: 8
  gradient_steps: 4
  batch_size: 128
  policy_delay: 2
  learning_rate: lin_2e-3
  tau: 0.02
  n_steps: 3
  hold_noise: 16
  kept_share: 0.2  # Without old failures in its buffer, it unlearns a task that it has solved.
  actor_average: 2500  # The latest weights are jittery: a walker's can fall at its first step.
  policy_kwargs:
    net_arch: {pi: [64], qf: [64, 64]}
    n_critics: 1
    actor_momentum: 0.03

# Gymnasium's MuJoCo tasks, and your own.
"*-v[45]": *default
Task: *default

dmc-*:
  <<: *default
  action_repeat: 2

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 3e-4, high: 6e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  batch_size: [64, 128, 256]
  n_steps: {low: 1, high: 5}
  tau: {low: 0.005, high: 0.1, log: true}
  target_entropy_per_action: {low: -1.5, high: 0.3}
  hold_noise: [1, 16]
