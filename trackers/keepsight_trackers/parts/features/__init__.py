"""Descriptions of pixels: gradients, colours, texture, corner points and superpixels."""
