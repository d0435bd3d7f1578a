"""What algorithms inherit: the fast path over an SB3 class, and a base for new agents."""
