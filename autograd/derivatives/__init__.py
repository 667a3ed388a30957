"""Derivatives that leave `.grad` alone: `grad`, gradients as graphs, and forward mode."""
