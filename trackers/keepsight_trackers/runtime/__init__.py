"""Finds the trackers, prepares a process to run them, and saves their state."""
