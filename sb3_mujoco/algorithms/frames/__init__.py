"""A replay buffer for images that stores each frame once, and how algorithms come to use it."""
