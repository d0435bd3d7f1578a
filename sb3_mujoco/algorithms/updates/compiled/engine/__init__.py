"""What kernels are written in and run on. No algorithm is known here."""
