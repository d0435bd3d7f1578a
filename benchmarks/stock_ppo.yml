# Stock PPO: every setting but the budget is the default of SB3.
dmc-cheetah-run:
  n_timesteps: 40960
