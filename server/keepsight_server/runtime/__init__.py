"""Who runs which session, and with what share of the worker's threads, memory and store."""
