"""What the targets of one camera share: the clock, the state of the picture, and its motion."""
