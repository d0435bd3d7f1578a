# XQC: the `paper` presets (arXiv 2509.25174), for 1,000,000 frames. xqc.yml has the `cpu` presets.
# What is not set is the class's default, and also the paper's.

default: &default
  n_timesteps: 1e6
  learning_rate: lin_3e-4_3e-5
  gamma: 0.995
  delay_schedule: true
  precision: fp32
  policy_kwargs: {net_arch: {pi: [256, 256, 256, 256], qf: [512, 512, 512, 512]}}

# Gymnasium's MuJoCo tasks, and your own.
"*-v[45]": *default
Task: *default

dmc-*:
  <<: *default
  n_timesteps: 5e5
  action_repeat: 2
  gamma: 0.99
