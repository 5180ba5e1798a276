"""The tracking network: what it is shown, how it is run, and how its maps are read."""
