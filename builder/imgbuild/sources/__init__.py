"""The kinds of thing that a lock pins. Each is one type, which resolves itself, probes and names its hosts."""
