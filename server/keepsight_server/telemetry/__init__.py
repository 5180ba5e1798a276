"""Metrics, their exporter, and logs."""
