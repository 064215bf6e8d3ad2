"""Resolves pins to commits, checksums and digests, and keeps them in the lock."""
