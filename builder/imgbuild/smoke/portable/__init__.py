"""The smoke checks themselves.

This package also travels in tests.pyz, and is run by the image's own Python. So it, and all that it imports, needs only
`packaging` and the standard library of Python 3.10.
"""
