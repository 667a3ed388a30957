"""Checks of derivatives against numerical ones."""
