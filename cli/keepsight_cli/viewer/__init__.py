"""The live viewer: a web server that is an ordinary client of a Keepsight server."""
