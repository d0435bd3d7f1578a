# SAC. docs/configuration.md explains the keys and how entries are layered.

# The dm_control suite, tuned for wall-clock time on one core. docs/results.md has the tasks on
# which it was measured.
dmc-*: &suite
  n_timesteps: 2.5e5
  action_repeat: 2
  n_envs: 4
  gradient_steps: 2
  policy_delay: 2
  normalize: {norm_obs: true, norm_reward: false}
  learning_starts: 5000
  kept_share: 0.2  # Without old failures in its buffer, it unlearns a task that it has solved.
  learning_rate: lin_2e-3
  tau: 0.01
  ent_coef: auto_0.05
  # With 1-step returns and the lower of two critics, a rare reward is not followed up in time.
  n_steps: 3
  policy_kwargs: {net_arch: [128, 128], n_critics: 1}

# Keeping up a motion, for a dense reward.
_motion: &motion
  n_steps: 1  # With 3, the gait ends slower.

dmc-walker-*: *motion
dmc-walker-walk:
  n_timesteps: 1e5
dmc-finger-spin:
  <<: *motion
  n_timesteps: 2.4e5
  action_repeat: 1  # With 2, most seeds settle for a slower spin.
  n_envs: 6
  gradient_steps: 3
  policy_delay: 1
  learning_rate: lin_4e-3
  gamma: 0.98
  tau: 0.08
dmc-quadruped-run: *motion
dmc-quadruped-walk:
  <<: *motion
  n_timesteps: 2e5
dmc-cheetah-run:
  <<: *motion
  n_timesteps: 1e6
  n_envs: 6  # Its frames are cheap, so it takes more of them for each update.
  recent_share: 0.5
  gamma: 0.98
  tau: 0.02

# Reaching a goal soon, and staying there. A short horizon finds it sooner.
_goal: &goal
  n_timesteps: 1e5
  gamma: 0.97
  n_steps: 1
  # The values of a single critic rise above any possible return.
  policy_kwargs: {net_arch: [128, 128], n_critics: 2}

dmc-ball_in_cup-catch: *goal
dmc-reacher-*:
  <<: *goal
  n_timesteps: 4e5  # Each episode has one goal, and the rare ones need many episodes.
  gradient_steps: 1
dmc-finger-turn_*:
  n_timesteps: 3e5
  episode_length: 200  # So that it meets five times as many goals. It is scored on whole episodes.
  eval_env_kwargs: {episode_length: 1000}
  gamma: 0.98
  tau: 0.02
dmc-cartpole-*:
  action_repeat: 4  # Its frames last only 10 ms.
dmc-cartpole-swingup:
  <<: *goal
  n_timesteps: 1.2e5
  action_repeat: 6
  gamma: 0.98
  tau: 0.02
  target_entropy: -2
  critic_reduction: mean  # With the lowest, it settles for a slower swing.

_long: &long
  n_timesteps: 2e6
  policy_kwargs: {net_arch: {pi: [256, 256], qf: [512, 512]}}
  learning_rate: lin_5e-4

# Far harder than the rest, and so with larger networks. Not measured.
dmc-dog-*: *long
dmc-humanoid*: *long

# Your own subclass of sm.Task. It may end an episode by falling, so it has two critics.
Task:
  <<: *suite
  n_timesteps: 1e6
  action_repeat: 1
  n_envs: 16
  gradient_steps: 4
  learning_rate: lin_1e-3
  normalize: true  # Rewards too, as their size is unknown. Without it, the pogo stick only dives.
  policy_kwargs: {net_arch: [128, 128], n_critics: 2}

# MuJoCo Playground. Not measured.
playground-*: *suite

# Gymnasium's MuJoCo tasks. Not measured, except for the cheetah.
_gymnasium: &gymnasium
  n_timesteps: 1e6
  learning_starts: 10000
  kept_share: 0.2

# Measured on v5: see docs/results.md. Its episodes never terminate, so one critic is enough.
HalfCheetah-v[45]:
  <<: *gymnasium
  n_envs: 4
  gradient_steps: 2
  policy_delay: 2
  normalize: {norm_obs: true, norm_reward: false}
  learning_rate: lin_1e-3
  tau: 0.01
  policy_kwargs: {net_arch: [256, 256], n_critics: 1}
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

# What a study searches when the config has no `search:` block.
_search:
  learning_rate: {low: 1e-4, high: 4e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  batch_size: [64, 128, 256, 512]
  n_steps: {low: 1, high: 5}
  policy_kwargs.net_arch: [[64, 64], [128, 128], [256, 256]]
  tau: {low: 0.002, high: 0.05, log: true}
  ent_coef: [auto, auto_0.1, auto_0.01]
