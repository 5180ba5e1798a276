"""Keepsight beside the service that a user would otherwise write. See docs/performance.md."""
