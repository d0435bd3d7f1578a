"""Tasks as Gymnasium envs, and the VecEnvs built from them."""
