"""Walkthroughs and chain-rule paths."""
