# Stock SAC: SB3's own code and defaults, for the figure in the README.
dmc-cheetah-run:
  n_timesteps: 15000
  fast: false
