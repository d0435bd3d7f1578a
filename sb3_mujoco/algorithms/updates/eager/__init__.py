"""Updates as torch calls, with hand-derived gradients."""
