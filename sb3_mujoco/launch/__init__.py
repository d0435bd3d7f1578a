"""Many runs at once: in local processes, or as Ray tasks."""
