"""From a `Plan` to its envs and its model: the one place where they are built."""
