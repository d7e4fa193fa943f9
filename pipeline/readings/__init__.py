"""Each source's data sets, and its plausible readings. The first reading is the default."""
