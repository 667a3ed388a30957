"""Trace once, run as machine code."""
