"""A small model for each case in tests/nn/data/reference.json."""

import json
from pathlib import Path

from stepgrad import nn

REFERENCE = json.loads((Path(__file__).parents[1] / "nn/data/reference.json").read_text())


def _mlp(*middle, outputs=2):
    return nn.Sequential(nn.Layer(2, 3, None), *middle, nn.Layer(3, outputs, None))


def _twice(layer):
    return layer, "tanh", layer


_ACTIVATIONS = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "sigmoid")
_MODELS = {
    **{name: lambda name=name: nn.MLP(2, [3, 2], name) for name in _ACTIVATIONS},
    "prelu": lambda: _mlp(nn.PReLU()),
    "prelu_each": lambda: _mlp(nn.PReLU(3)),
    "softmax": lambda: _mlp(nn.softmax),
    "batchnorm": lambda: _mlp(nn.BatchNorm(3), "tanh"),
    "batchnorm_options": lambda: _mlp("tanh", nn.BatchNorm(3, 0.01, 0.5)),
    "layernorm": lambda: _mlp(nn.LayerNorm(3)),
    "residual": lambda: _mlp(nn.Residual(nn.Layer(3, 3, "tanh"))),
    "shared": lambda: _mlp(*_twice(nn.Layer(3, 3, None))),
    "embedding": lambda: nn.Sequential(nn.Embedding(4, 2), nn.Flatten(), nn.Layer(4, 2, None)),
    "rnn": lambda: nn.Recurrent(nn.RNNCell(2, 2)),
    "lstm": lambda: nn.Recurrent(nn.LSTMCell(2, 2)),
    "bce": lambda: nn.MLP(2, [3, 2], "tanh", "sigmoid"),
    "cross_entropy": lambda: nn.MLP(2, [3, 3], "tanh"),
}


def reference_model(name):
    """The case's model, holding the starting numbers that PyTorch had."""
    model = _MODELS.get(name, lambda: nn.MLP(2, [3, 2], "tanh"))()
    for value, number in zip(model.parameters(), REFERENCE[name]["start"], strict=True):
        value.data = number
    return model


def fit_like_reference(name, model, engine="eager"):
    case = REFERENCE[name]
    return nn.fit(
        model,
        case["X"],
        case["y"],
        loss=getattr(nn, case["loss"]),
        optimizer=getattr(nn, case["optimizer"])(model.parameters(), **case["settings"]),
        epochs=len(case["losses"]),
        shuffle=False,
        engine=engine,
        **case["options"],
    )
