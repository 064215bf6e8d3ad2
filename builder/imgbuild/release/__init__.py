"""Released images: pulling, pushing, promoting and comparing them, and the CI runs that make them."""
