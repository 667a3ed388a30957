"""Neural networks made of Values."""

from typing import TYPE_CHECKING

from stepgrad.autograd.machinery.lazy import lazy_names
from stepgrad.nn.activations import softmax
from stepgrad.nn.initializers import he, lecun, normal, xavier, zeros
from stepgrad.nn.layers.containers import Residual, Sequential
from stepgrad.nn.layers.mlp_extras import initialize
from stepgrad.nn.layers.normalization import BatchNorm, LayerNorm
from stepgrad.nn.layers.recurrent import LSTMCell, Recurrent, RNNCell
from stepgrad.nn.layers.simple import Dropout, Elementwise, Embedding, Flatten, PReLU, Softmax
from stepgrad.nn.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    half_sse,
    hinge,
    mse,
)
from stepgrad.nn.mlp import MLP, Layer, Neuron
from stepgrad.nn.module import Module, parameter
from stepgrad.nn.optimizers import SGD, Adam, Optimizer
from stepgrad.nn.regularizers import clip_grad_norm, clip_grad_value, l1_penalty, l2_penalty

if TYPE_CHECKING:
    from stepgrad.nn import datasets, figures
    from stepgrad.nn.diagnostics.findings import diagnose
    from stepgrad.nn.diagnostics.plots import (
        plot_activations,
        plot_boundary,
        plot_fit,
        plot_gradients,
        plot_loss,
    )
    from stepgrad.nn.storage.model_file import load, load_preprocessing, save
    from stepgrad.nn.storage.to_torch import to_torch
    from stepgrad.nn.training.explaining import explain_training
    from stepgrad.nn.training.fitting import fit
    from stepgrad.nn.training.history import History
    from stepgrad.nn.training.predicting import predict
else:  # hidden from type checkers, which would take any misspelt name for one of these
    __getattr__ = lazy_names(
        globals(),
        {
            "datasets": [],
            "figures": [],
            "diagnostics.findings": ["diagnose"],
            "diagnostics.plots": [
                "plot_activations",
                "plot_boundary",
                "plot_fit",
                "plot_gradients",
                "plot_loss",
            ],
            "storage.model_file": ["load", "load_preprocessing", "save"],
            "storage.to_torch": ["to_torch"],
            "training.explaining": ["explain_training"],
            "training.fitting": ["fit"],
            "training.predicting": ["predict"],
            "training.history": ["History"],
        },
    )

__all__ = [
    "MLP",
    "SGD",
    "Adam",
    "BatchNorm",
    "Dropout",
    "Elementwise",
    "Embedding",
    "Flatten",
    "History",
    "LSTMCell",
    "Layer",
    "LayerNorm",
    "Module",
    "Neuron",
    "Optimizer",
    "PReLU",
    "RNNCell",
    "Recurrent",
    "Residual",
    "Sequential",
    "Softmax",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "clip_grad_norm",
    "clip_grad_value",
    "cross_entropy",
    "datasets",
    "diagnose",
    "explain_training",
    "figures",
    "fit",
    "half_sse",
    "he",
    "hinge",
    "initialize",
    "l1_penalty",
    "l2_penalty",
    "lecun",
    "load",
    "load_preprocessing",
    "mse",
    "normal",
    "parameter",
    "plot_activations",
    "plot_boundary",
    "plot_fit",
    "plot_gradients",
    "plot_loss",
    "predict",
    "save",
    "softmax",
    "to_torch",
    "xavier",
    "zeros",
]


def __dir__() -> list[str]:
    return __all__
