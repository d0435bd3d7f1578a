"""Tasks as Gymnasium envs, and the stacks built from them."""
