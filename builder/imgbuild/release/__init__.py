"""Released images: pulling, pushing, promoting and comparing them."""
