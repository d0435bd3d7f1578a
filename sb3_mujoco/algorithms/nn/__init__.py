"""Networks, and what is done to their inputs and weights."""
