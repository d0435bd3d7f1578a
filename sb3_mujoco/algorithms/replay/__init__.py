"""Replay buffers: sampling, n-step returns, and storing each image once."""
