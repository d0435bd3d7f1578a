"""Copying the whole state of an env as plain data, and putting it back."""
