"""Updates for the CPU: programs of compiled kernels, which run without Python."""
