"""Neural networks made of Values."""

from stepgrad.nn.mlp import MLP, Layer, Neuron
from stepgrad.nn.module import Module, parameter

__all__ = ["MLP", "Layer", "Module", "Neuron", "parameter"]
