"""Seeing why a network does or does not learn."""
