"""A stand-in for one of verl's examples, which its wheel lacks."""
