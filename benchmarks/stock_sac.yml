# Stock SAC: SB3's own code and defaults. The time that it takes is the limit in docs/results.md.
dmc-cheetah-run:
  n_timesteps: 35000
  fast: false
