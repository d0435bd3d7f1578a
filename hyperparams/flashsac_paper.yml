# FlashSAC: the `paper` presets (arXiv 2604.04539) for simulators on a CPU, for 1,000,000 frames.
# flashsac.yml has the `cpu` presets. What is not set is the class's default, and also the paper's.

default: &default
  n_timesteps: 1e6
  learning_rate: cos_3e-4_1.5e-4
  delay_schedule: true
  precision: fp32

# The MuJoCo tasks of Gymnasium, your own, and those of dm_control.
"*-v[45]": *default
Task: *default
dmc-*: *default
