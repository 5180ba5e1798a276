"""The Keepsight protocol: one package of generated stubs per version."""
