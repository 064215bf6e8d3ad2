"""Finds a wrong image, wheel or library without a GPU."""
