"""Tasks that are written over all their simulations at once. `table.py` lists them."""
