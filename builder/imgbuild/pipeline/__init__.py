"""Runs a plan on the engine, from the first check to the tag."""
