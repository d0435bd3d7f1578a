"""The VecEnv classes that back ends build, and the wrappers around them."""
