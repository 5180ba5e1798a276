"""Reads the values and options that commands share."""
