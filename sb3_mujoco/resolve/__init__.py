"""From what the user names to a checked config, and from that to a `Plan`."""
