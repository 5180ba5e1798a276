"""Builds the tracking network from labelled clips and stills. Needs PyTorch."""
