"""This machine: what it has, how to start an image on it, and why a log ends badly."""
