"""One camera's state and what each message does to it. Nothing here waits or does I/O."""
