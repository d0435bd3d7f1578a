"""Reading and writing the files of RL Zoo and stock SB3."""
