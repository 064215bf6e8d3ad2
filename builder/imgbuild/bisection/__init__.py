"""Finds the change, and then the commit, that has broken a stack."""
