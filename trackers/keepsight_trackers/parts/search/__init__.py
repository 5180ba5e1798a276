"""Ways to find a target among many places."""
