# Trial 2 leads with 2.9. That is NOT confirmed on fresh seeds, and may be luck.
#
# These flags repeat the trial's own run: --seed 200 --eval-episodes 1 --num-threads 1 --vec-env dummy
tests.user_code:Scored-v0:
  action_repeat: 1
  batch_size: 8
  env_kwargs:
    x: 2.943095263811882
  n_envs: 1
  n_epochs: 1
  n_steps: 8
  n_timesteps: 32
  normalize: false
  policy_kwargs:
    net_arch:
    - 4
  precision: auto
