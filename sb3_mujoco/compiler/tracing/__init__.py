"""From a Python function to a tape, and to the conditions under which the tape stands for it."""
