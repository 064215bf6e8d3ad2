"""Parses the command line, calls the pipeline and prints. Nothing else prints."""
