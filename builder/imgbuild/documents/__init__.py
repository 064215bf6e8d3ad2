"""Reads YAML that people wrote, and keeps the place of every value for error messages."""
