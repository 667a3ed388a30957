"""Layers that `check_backward` was not built with; a wrong one has words for its bug."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

rng = np.random.default_rng(11)


def linear(x, w, b):
    return x @ w.T + b


def softmax(z):
    e = np.exp(z - z.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def classifier(w, x, y, reg):
    return -np.log(softmax(x @ w)[np.arange(len(y)), y]).mean() + reg * np.sum(w**2)


def classifier_back(d, w, x, y, reg, mean=True, two=2):
    error = softmax(x @ w) - np.eye(w.shape[1])[y]
    return d * (x.T @ error / (len(y) if mean else 1) + two * reg * w), None, None, None


def attention(q, k, v):
    return softmax(q @ k.T / 2) @ v


def attention_back(d, q, k, v, scale=2, turn=np.transpose):
    p, dp = softmax(q @ k.T / 2), d @ v.T
    ds = p * (dp - (dp * p).sum(1, keepdims=True)) / scale
    return ds @ k, ds.T @ q, turn(p) @ d


def spatial(x, g, b):
    return g * (x - x.mean((0, 2), keepdims=True)) / x.std((0, 2), keepdims=True) + b


def spatial_back(d, x, g, b, paths=1, axes=(0, 2), by=None):
    h, e, kept = spatial(x, 1, 0), d * g, {"axis": (0, 2), "keepdims": True}
    dx = (e - paths * (e.mean(**kept) + h * (e * h).mean(**kept))) / x.std(**kept)
    return dx, (d * (x if by else h)).sum((0, 2))[:, None], d.sum(axes)[:, None]


def conv1d(x, k):
    return sliding_window_view(x, len(k), 1) @ k


def conv1d_back(d, x, k, order=1, rows=slice(None)):
    dx = np.array([np.convolve(row, k[::order]) for row in d])
    return dx, np.einsum("nt,ntk->k", d[rows], sliding_window_view(x, len(k), 1)[rows])


def top(x):
    return x.max(1)


def leaky(x):
    return np.where(x > 0, x, 0.1 * x)


def masked(x, mask):
    return x * mask / 0.5


def gate(a, b):
    return np.tanh(a) * b


def unit(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def single(x, w, b):
    return np.maximum(np.float32(x) @ np.float32(w) + np.float32(b), 0)


def single_back(d, x, w, b, total=np.sum):
    e = np.float32(d) * (single(x, w, b) > 0)
    return e @ np.float32(w).T, np.float32(x).T @ e, total(e, 0)


def but(backward, **changes):
    return lambda *arrays: backward(*arrays, **changes)


LINEAR, SQUARE = ((5, 4), (3, 4), (3,)), ((5, 4), (4, 4), (4,))
DATA = (4, 3), (7, 4), rng.integers(0, 3, 7)
HEADS, SIGNAL = ((3, 4), (3, 4), (3, 2)), ((3, 8), (3,))
SPATIAL = (4, 3, 5), np.ones((3, 1)), np.zeros((3, 1))
MASKED, SINGLE = ((4, 5), rng.random((4, 5)) < 0.5), ((6, 10), (10, 4), (4,))

RIGHT = [
    (linear, lambda d, x, w, b: (d @ w, d.T @ x, d.sum(0)), LINEAR),
    (linear, lambda d, x, w, b: [d @ w, d.T @ x, d.sum(0)], [(64, 100), (10, 100), (10,)]),
    (classifier, classifier_back, [*DATA, 0.05]),
    (attention, attention_back, HEADS),
    (spatial, spatial_back, SPATIAL),
    (conv1d, conv1d_back, SIGNAL),
    (top, lambda d, x: d[:, None] * (x == top(x)[:, None]), [(4, 6)]),
    (leaky, lambda d, x: np.where(x > 0, d, 0.1 * d), [np.linspace(-1, 1, 15)]),
    (masked, lambda d, x, mask: masked(d, mask), MASKED),
    (gate, lambda d, a, b: (d * b / np.cosh(a) ** 2, d * np.tanh(a)), [(3, 3), (3, 3)]),
    (unit, lambda d, x: (d - unit(x) * (d * unit(x)).sum(1)[:, None]) * unit(x) / x, [(3, 4)]),
    (single, single_back, SINGLE),
    (lambda p, t: np.abs(p - t).mean(), lambda d, p, t: d * np.sign(p - t) / 8, [(8,), (8,)]),
    (lambda x: x.reshape(len(x), -1), lambda d, x: d.reshape(x.shape), [(2, 3, 4)]),
]

WRONG = [
    (linear, lambda d, x, w, b: (d @ w.T, d.T @ x, d.sum(0)), LINEAR, "transpose"),
    (linear, lambda d, x, w, b: (d @ w.T, d.T @ x, d.sum(0)), SQUARE, "transpose"),
    (linear, lambda d, x, w, b: (d @ w, x.T @ d, d.sum(0)), LINEAR, "transpose"),
    (linear, lambda d, x, w, b: (d @ w, d.T @ x, d), LINEAR, "missing sum"),
    (linear, lambda d, x, w, b: (d @ w, np.outer(d[0], x[0]), d.sum(0)), LINEAR, "missing sum"),
    (linear, lambda d, x, w, b: (d @ w, d.T @ x, np.full(3, 5.0)), LINEAR, "upstream gradient"),
    (linear, lambda d, x, w, b: (d @ w, d.T @ x, d.sum()), LINEAR, "wrong shape"),
    (classifier, but(classifier_back, mean=False), [*DATA, 0.0], "lost 1/M"),
    (classifier, but(classifier_back, mean=False), [*DATA, 0.05], "lost 1/M"),
    (classifier, but(classifier_back, two=0), [*DATA, 0.05], "missing term"),
    (classifier, lambda d, *rest: classifier_back(1, *rest), [*DATA, 0.05], "upstream gradient"),
    (attention, but(attention_back, scale=1), HEADS, "2 times"),
    (attention, but(attention_back, turn=np.asarray), HEADS, "transpose"),
    (spatial, but(spatial_back, paths=0), SPATIAL, "missing paths"),
    (spatial, but(spatial_back, axes=0), SPATIAL, "missing sum"),
    (spatial, but(spatial_back, by="x"), SPATIAL, "normalised"),
    (conv1d, but(conv1d_back, order=-1), SIGNAL, "kernel flipped"),
    (conv1d, but(conv1d_back, rows=slice(-1, None)), SIGNAL, "missing sum"),
    (top, lambda d, x: d[:, None] * (x == x.max()), [(4, 6)], "left out|mask"),
    (top, lambda d, x: 1.0 * (x == top(x)[:, None]), [(4, 6)], "upstream gradient"),
    (leaky, lambda d, x: d * (x > 0), [(4, 4)], "left out"),
    (leaky, lambda d, x: np.where(x > 0, d, 0.1), [(4, 4)], "upstream gradient"),
    (masked, lambda d, x, mask: d * mask, MASKED, "0.5 times"),
    (masked, lambda d, x, mask: masked(d, ~mask), MASKED, "mask"),
    (gate, lambda d, a, b: (d / np.cosh(a) ** 2, d * np.tanh(a)), [(3, 3), (3, 3)], "by b"),
    (gate, lambda d, a, b: (d * np.tanh(a), d * b / np.cosh(a) ** 2), [(3, 3), (3, 3)], "order"),
    (unit, lambda d, x: d * unit(x) / x, [(3, 4)], "missing paths"),
    (single, but(single_back, total=np.mean), SINGLE, "extra 1/M"),
    (lambda p, t: np.abs(p - t).mean(), lambda d, p, t: d * np.sign(p - t), [(8,), (8,)], "lost"),
    (lambda x: x.reshape(len(x), -1), lambda d, x: d, [(2, 3, 4)], "reshape"),
]
