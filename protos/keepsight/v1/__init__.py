"""Version 1 of the protocol. tracking.proto states the contract."""
