# SAC-AE: the `paper` presets (arXiv 1910.01741), which want a GPU. None was run to the end here.
# sac_ae.yml has the `cpu` presets. What is not set is the class's default, and also the paper's.
# Every budget is a million frames.

dmc-*: &repeat_4
  n_timesteps: 2.5e5
  pixels: true
  frame_stack: 3
  action_repeat: 4

dmc-cartpole-*:
  n_timesteps: 1.25e5
  action_repeat: 8

_repeat_2: &repeat_2
  <<: *repeat_4
  n_timesteps: 5e5
  action_repeat: 2

dmc-finger-*: *repeat_2
dmc-walker-*: *repeat_2

# The paper has none of these.
playground-*: *repeat_4
HalfCheetah-v[45]: *repeat_2
Hopper-v[45]: *repeat_2
Walker2d-v[45]: *repeat_2
Ant-v[45]: *repeat_2
Humanoid*-v[45]: *repeat_2
Swimmer-v[45]: *repeat_2
Reacher-v[45]: *repeat_2
Pusher-v[45]: *repeat_2
Inverted*Pendulum-v[45]: *repeat_2

# Your own subclass of sm.Task. Not measured.
Task:
  <<: *repeat_4
  action_repeat: 1

# For envs whose observations are images already.
default:
  n_timesteps: 2.5e5
  frame_stack: 3
