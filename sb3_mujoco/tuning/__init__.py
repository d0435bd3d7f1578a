"""Searching for hyperparameters with Optuna. docs/tuning.md is the manual."""
