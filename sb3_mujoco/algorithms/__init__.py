"""The algorithms: SB3 subclasses that do the same mathematics faster, and agents of our own."""
