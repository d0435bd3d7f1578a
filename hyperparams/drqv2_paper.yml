# DrQ-v2: the `paper` presets (arXiv 2107.09645), which want a GPU. None was run to the end here.
# drqv2.yml has the `cpu` presets. What is not set is the class's default, and also the paper's.

# The paper's tasks of medium difficulty, and those that it does not have.
dmc-*: &medium
  n_timesteps: 1.5e6
  pixels: true
  frame_stack: 3
  action_repeat: 2
  stddev_timesteps: 5e5

dmc-walker-*:
  n_steps: 1
  batch_size: 512

dmc-quadruped-run:
  buffer_size: 1e5

_easy: &easy
  n_timesteps: 5e5
  stddev_timesteps: 1e5

dmc-ball_in_cup-catch: *easy
dmc-cartpole-balance*: *easy
dmc-cartpole-swingup: *easy
dmc-finger-spin: *easy
dmc-hopper-stand: *easy
dmc-pendulum-swingup: *easy
dmc-walker-stand: *easy
dmc-walker-walk: *easy

dmc-humanoid-*:
  n_timesteps: 1.5e7
  stddev_timesteps: 2e6
  learning_rate: 8e-5
  policy_kwargs: {features_dim: 100}

# The paper has none of these.
playground-*: *medium
HalfCheetah-v[45]: *medium
Hopper-v[45]: *medium
Walker2d-v[45]: *medium
Ant-v[45]: *medium
Humanoid*-v[45]: *medium
Swimmer-v[45]: *medium
Reacher-v[45]: *medium
Pusher-v[45]: *medium
Inverted*Pendulum-v[45]: *medium

# Your own subclass of sm.Task. Not measured.
Task:
  <<: *medium
  action_repeat: 1

# For envs whose observations are images already.
default:
  n_timesteps: 1.5e6
  frame_stack: 3
