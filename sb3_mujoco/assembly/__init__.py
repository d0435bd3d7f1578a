"""From a config to its env stacks and its model: the one place where they are built."""
