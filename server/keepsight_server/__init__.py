"""The Keepsight server. This module imports nothing, so that `settings` stays light to load."""
