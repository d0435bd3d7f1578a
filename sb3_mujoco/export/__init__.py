"""Taking an agent out: as ONNX, as a torch program, or as a folder for stock SB3 and RL Zoo."""
