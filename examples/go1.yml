# For go1.py. docs/legged_robots.md explains these keys.
Go1:
  keep_presets: true
  env_kwargs:
    terrain: flat  # or rough, slopes, stairs or mixed
