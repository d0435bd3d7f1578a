# XQC: the `cpu` presets, chosen for the best score in minutes of one core. They follow from what
# can be known of any task, so yours gets them too. docs/hard_tasks.md has their scores.
# xqc_paper.yml has the paper's settings.

default: &default
  n_timesteps: 2.6e6
  n_envs: 16
  gradient_steps: 4  # Where the physics is light, timesteps cost less than updates.
  batch_size: 128
  policy_delay: 2
  learning_rate: lin_2e-3
  tau: 0.02
  n_steps: 3  # A rare reward is followed up sooner.
  hold_noise: 16  # It carries a body far enough to find a sparse reward.
  entropy_drop: 1.5  # Much noise finds a good gait, and little noise perfects it.
  recent_share: 0.5
  kept_share: 0.2  # Without old failures in its buffer, it unlearns a task that it has solved.
  actor_average: 2500  # The latest weights are jittery: a walker's can fall at its first step.
  policy_kwargs: &networks
    net_arch: {pi: [128, 128], qf: [128, 128, 128]}
    n_critics: 1
    norm: layer  # A batch's statistics are noise that hides small differences of value.
    actor_momentum: 0.03

"*-v[45]": *default
Task: *default
dmc-*: *default

# The horizon is about two seconds.
if period <= 0.01:
  gamma: 0.995
if period >= 0.04:
  gamma: 0.98
dmc-* if period < 0.02:  # Only here, since your own task keeps the control period that you gave it.
  action_repeat: 2
  gamma: 0.99

# The length. Few actions are learned soon, and a larger body takes longer to simulate.
if actions <= 2:
  n_timesteps: 1.6e6
  # Such a task is soon solved. If the rate then falls to 0, the agent creeps to the very edge of
  # the states that are rewarded, and can slip over it.
  learning_rate: lin_2e-3_3e-4
if observations > 30:
  n_timesteps: 1.2e6
if observations > 30 and period >= 0.04:  # Such a frame has many steps of physics.
  n_timesteps: 3e5
  gradient_steps: 8

# Many joints need wider networks, more updates, and a norm for each unit.
if actions > 12: &large
  n_timesteps: 1.5e6
  gradient_steps: 8
  learning_rate: lin_6e-4_3e-5
  n_steps: 1
  entropy_drop: 0
  policy_kwargs:
    <<: *networks
    net_arch: {pi: [128, 128, 128], qf: [256, 256, 256]}
    norm: batch
if observations > 100: *large
if observations > 200:
  buffer_size: 1.8e5  # It keeps a run under 2 GB.
if observations > 300:
  n_timesteps: 1e6

# Legged robots. Their task brings a plain step, so the horizon is a stride and little is left to find.
if legs > 0:
  n_timesteps: 8e5
  n_envs: 64
  gradient_steps: 8
  buffer_size: 3e5
  learning_rate: lin_2e-3
  gamma: 0.95
  n_steps: 3
  hold_noise: 1
  entropy_drop: 1.5
  policy_kwargs: *networks
if legs > 0 and legs <= 2:  # It must learn to balance too.
  n_timesteps: 3.2e6
if legs > 0 and observations > 80:  # It has a scan of the terrain.
  n_timesteps: 2.4e6
  gamma: 0.97
  policy_kwargs:
    <<: *networks
    net_arch: {pi: [256, 256], qf: [128, 128, 128]}

# The three exceptions.
dmc-fish-swim:  # One action changes its return so little that held noise hides the effect.
  n_timesteps: 2e6
  action_repeat: 2
  hold_noise: 1
  entropy_drop: 2
HalfCheetah-v[45]:  # Its speed has no bound, and a hasty start learns to run on its back.
  n_timesteps: 4.2e6
  learning_starts: 20000
  ent_coef_start: 0.1
  gamma: 0.99
  batch_size: 256
  learning_rate: lin_1e-3
  tau: 0.01
  n_steps: 1
  hold_noise: 1
  entropy_drop: 0
  recent_share: 0
  policy_kwargs:
    <<: *networks
    net_arch: {pi: [128, 128, 128], qf: [128, 128, 128]}
    norm: batch
Swimmer-v[45]:  # A stroke pays only much later.
  gamma: 0.999

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 3e-4, high: 6e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  batch_size: [64, 128, 256]
  n_steps: {low: 1, high: 5}
  tau: {low: 0.005, high: 0.1, log: true}
  target_entropy_per_action: {low: -1.5, high: 0.3}
  hold_noise: [1, 16]
