"""One module or package for each command, with `configure(parser)` and `run(arguments)`."""
