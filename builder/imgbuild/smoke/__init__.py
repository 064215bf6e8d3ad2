"""Tests an image from inside a container."""
