"""Opening what the user names: a config, a stored run or an agent."""
