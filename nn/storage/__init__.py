"""Model files, and the way to PyTorch."""
