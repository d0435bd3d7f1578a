"""`randomize:`, which draws a model, a delay, noise and pushes for each episode."""
