"""Gymnasium's locomotion tasks, version 5, with their default arguments."""
