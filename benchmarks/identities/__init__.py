"""Scores multi-object tracking from a detector that runs on only some frames."""
