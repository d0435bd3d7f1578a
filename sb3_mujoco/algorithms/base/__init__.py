"""What algorithms inherit: the loop around a gradient step, and the parts that several share."""
