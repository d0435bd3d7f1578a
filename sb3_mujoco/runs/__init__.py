"""A run on disk: its folder, checkpoints and logs. docs/runs.md describes the format."""
