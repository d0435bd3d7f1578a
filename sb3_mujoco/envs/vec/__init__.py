"""VecEnv back ends and the wrappers around them."""
