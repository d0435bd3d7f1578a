# No trial beats the preset on fresh seeds, so the preset is kept.
#   trial 0 (the preset): mean 126.1 of 126.1; 153.6 in the search
#   trial 1: mean 126.1 of 126.1; 138.6 in the search
#
# These flags repeat the trial's own run: --seed 1 --eval-episodes 1 --vec-env batch --num-threads 1
/tmp/samples/rig.py:Rig:
  action_repeat: 1
  batch_size: 8
  buffer_size: 100
  learning_starts: 16
  n_envs: 1
  n_timesteps: 32
  normalize: false
  policy_kwargs:
    net_arch:
    - 4
    n_atoms: 11
    n_critics: 1
  precision: fp32
