"""Turns a stack and its lock into keys and a Dockerfile. Touches neither the engine nor the network."""
