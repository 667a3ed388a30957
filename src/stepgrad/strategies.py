"""Hypothesis strategies for your own tests: `from stepgrad.strategies import graphs, values`."""

from stepgrad.autograd.checking.strategies import Graph, graphs, numbers, values

__all__ = ["Graph", "graphs", "numbers", "values"]
