"""From a plan's loops to machine code for this CPU."""
