"""Python runs this in each process that a test starts. It saves a fifth of that process's time."""

import atexit
import gc

gc.set_threshold(50_000)
atexit.register(gc.freeze)  # The exit then does not search all of torch for garbage.
