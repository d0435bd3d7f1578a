"""The dm_control suite, one file for each domain. Episodes start as dm_control starts them."""
