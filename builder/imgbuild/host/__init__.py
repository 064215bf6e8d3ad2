"""This machine: what it has, and how to start an image on it."""
