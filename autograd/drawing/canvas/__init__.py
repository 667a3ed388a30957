"""Shapes and texts at fixed places, and the file formats that they are drawn in."""
