"""Faster ways to take the gradient steps of SB3's algorithms."""
