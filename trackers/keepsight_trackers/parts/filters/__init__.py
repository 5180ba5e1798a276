"""Correlation filters, the reading of their responses, and the Kalman filter."""
