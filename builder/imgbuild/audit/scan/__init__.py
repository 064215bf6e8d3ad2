"""Reads files and reports what they hold. It judges nothing.

This package is also copied into an image and run by the image's own Python, so that only the results travel. It
therefore needs nothing beyond the standard library of Python 3.10, and imports nothing else of imgbuild.
"""
