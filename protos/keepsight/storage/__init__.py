"""Formats that the server stores."""
