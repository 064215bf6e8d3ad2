"""Programs that run inside an image, on its Python. They import nothing of imgbuild."""
