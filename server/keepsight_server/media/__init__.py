"""A camera's frames: decoding them, putting them in display order and keeping the recent ones."""
