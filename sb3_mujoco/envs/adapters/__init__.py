"""The innermost env for each simulator."""
