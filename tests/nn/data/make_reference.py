"""Writes reference.json, PyTorch's numbers for each part. Run it with PyTorch installed.

It does not import stepgrad. test_reference.py builds the same cases under the same names.
"""

import json
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

torch.set_default_dtype(torch.float64)
ROWS, STEPS = 5, 20


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Recurrent(nn.Module):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell
        cell.bias_hh.requires_grad_(False).zero_()  # stepgrad's gates have one bias

    def forward(self, sequences):
        state = None
        for x in sequences.unbind(1):
            state = self.cell(x, state)
        return state[0] if isinstance(state, tuple) else state


def flat(model, read):
    """`read` of every parameter, in stepgrad's order: a neuron's weights, then its bias."""
    blocks = []
    for module in model.modules():
        own = [read(p) for p in module.parameters(recurse=False) if p.requires_grad]
        if isinstance(module, (nn.Linear, nn.RNNCellBase)):
            own = [torch.column_stack(own)]
        blocks += [block.flatten() for block in own]
    return torch.cat(blocks).tolist()


def mlp(*middle, outputs=2):
    return nn.Sequential(nn.Linear(2, 3), *middle, nn.Linear(3, outputs))


def twice(layer):
    return layer, nn.Tanh(), layer


LOSSES = {
    "mse": functional.mse_loss,
    "half_sse": lambda p, y: 0.5 * ((p - y) ** 2).sum(1).mean(),
    "hinge": lambda p, y: (1 - y * p).relu().mean(),
    "binary_cross_entropy": functional.binary_cross_entropy,
    "binary_cross_entropy_with_logits": functional.binary_cross_entropy_with_logits,
    "cross_entropy": functional.cross_entropy,
}
ACTIVATIONS = {
    "relu": nn.ReLU(),
    "leaky_relu": nn.LeakyReLU(),
    "elu": nn.ELU(),
    "gelu": nn.GELU(),
    "silu": nn.SiLU(),
    "softplus": nn.Softplus(),
    "tanh": nn.Tanh(),
    "sigmoid": nn.Sigmoid(),
}


def cases():
    """(name, model, what differs from the defaults in `record`)"""
    for name, activation in ACTIVATIONS.items():
        yield name, mlp(activation), {}
    yield "prelu", mlp(nn.PReLU()), {}
    yield "prelu_each", mlp(nn.PReLU(3)), {}
    yield "softmax", mlp(nn.Softmax(1)), {}
    yield "batchnorm", mlp(nn.BatchNorm1d(3), nn.Tanh()), {}
    yield "batchnorm_options", mlp(nn.Tanh(), nn.BatchNorm1d(3, 0.01, 0.5)), {"adam": {"lr": 0.01}}
    yield "layernorm", mlp(nn.LayerNorm(3)), {}
    yield "residual", mlp(Residual(nn.Linear(3, 3), nn.Tanh())), {}
    yield "shared", mlp(*twice(nn.Linear(3, 3))), {}
    embedding = nn.Sequential(nn.Embedding(4, 2), nn.Flatten(), nn.Linear(4, 2))
    yield "embedding", embedding, {"X": torch.randint(4, (ROWS, 2))}
    yield "rnn", Recurrent(nn.RNNCell(2, 2)), {"X": torch.randn(ROWS, 3, 2)}
    yield "lstm", Recurrent(nn.LSTMCell(2, 2)), {"X": torch.randn(ROWS, 3, 2)}

    labels = torch.randint(2, (ROWS, 2)).double()
    soft = torch.cat([labels[:3], torch.rand(ROWS - 3, 2)])
    yield "half_sse", mlp(nn.Tanh()), {"loss": "half_sse"}
    yield "hinge", mlp(nn.Tanh()), {"loss": "hinge", "y": 2 * labels - 1}
    yield "bce", mlp(nn.Tanh()).append(nn.Sigmoid()), {"loss": "binary_cross_entropy", "y": soft}
    yield "bce_logits", mlp(nn.Tanh()), {"loss": "binary_cross_entropy_with_logits", "y": soft}
    classes = torch.randint(3, (ROWS,))
    yield "cross_entropy", mlp(nn.Tanh(), outputs=3), {"loss": "cross_entropy", "y": classes}

    yield "momentum", mlp(nn.Tanh()), {"sgd": {"lr": 0.05, "momentum": 0.9}}
    yield "adam", mlp(nn.Tanh()), {"adam": {}}
    yield "adam_options", mlp(nn.Tanh()), {"adam": {"lr": 0.1, "betas": [0.5, 0.8], "eps": 0.01}}
    for option, size in {"l1": 0.02, "l2": 0.02, "clip_norm": 0.4, "clip_value": 0.1}.items():
        yield option, mlp(nn.Tanh()), {option: size}
    yield "batches", mlp(nn.Tanh()), {"batch_size": 2}


def record(model, X=None, y=None, loss="mse", sgd=None, adam=None, **options):
    X = torch.randn(ROWS, 2) if X is None else X
    y = torch.randn(ROWS, 2) if y is None else y
    params = [p for p in model.parameters() if p.requires_grad]
    kind, settings = ("SGD", sgd or {"lr": 0.1}) if adam is None else ("Adam", adam)
    optimizer = getattr(torch.optim, kind)(params, **settings)
    case = {"X": X.tolist(), "y": y.tolist(), "loss": loss, "options": options}
    case |= {"optimizer": kind, "settings": settings, "start": flat(model, lambda p: p.data)}

    outputs = model(X)
    LOSSES[loss](outputs, y).backward()
    case |= {"outputs": outputs.tolist(), "grads": flat(model, lambda p: p.grad), "losses": []}

    size = options.get("batch_size", ROWS)
    for _ in range(STEPS):
        mean = 0.0
        for inputs, targets in zip(X.split(size), y.split(size), strict=True):
            optimizer.zero_grad()
            cost = LOSSES[loss](model(inputs), targets)
            cost = cost + options.get("l1", 0) * sum(p.abs().sum() for p in params)
            cost = cost + options.get("l2", 0) * sum((p * p).sum() for p in params)
            cost.backward()
            if "clip_norm" in options:
                nn.utils.clip_grad_norm_(params, options["clip_norm"])
            if "clip_value" in options:
                nn.utils.clip_grad_value_(params, options["clip_value"])
            optimizer.step()
            mean += cost.item() * len(inputs) / ROWS
        case["losses"].append(mean)
    return case | {"end": flat(model, lambda p: p.data), "predictions": model.eval()(X).tolist()}


if __name__ == "__main__":
    torch.manual_seed(0)
    lines = [f'"{name}": {json.dumps(record(model, **how))}' for name, model, how in cases()]
    Path(__file__).with_name("reference.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
