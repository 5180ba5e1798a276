"""What both the sessions and the sources use."""
