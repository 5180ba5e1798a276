"""What the workers of a server or cluster send each other."""
