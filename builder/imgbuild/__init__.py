"""Build, audit and smoke-test ROCm training images.

The command line is the public interface; every module of this package is private.
"""

__version__ = "0.1.0"
