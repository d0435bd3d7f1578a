"""SB3 subclasses that do the same mathematics faster."""
