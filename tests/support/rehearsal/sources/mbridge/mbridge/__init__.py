"""A stand-in for mbridge."""
