"""Layers as course assignments write them. Each backward takes the name of a bug to plant."""

import numpy as np

rng = np.random.default_rng(0)


def affine(x, w, b):
    return x.reshape(len(x), -1) @ w + b


def affine_backward(dout, x, w, b, bug=""):
    dx = (dout @ (w if bug == "w" else w.T)).reshape(x.shape)
    rows = x.reshape(len(x), -1)
    dw = dout.T @ rows if bug == "dw" else rows.T @ dout
    db = {
        "unsummed": dout,
        "mean": dout.mean(0),
        "row": dout[-1],
        "axis": dout.sum(1),
        "kept": dout.sum(0, keepdims=True),
    }
    return dx, dw, db.get(bug, dout.sum(0))


def relu(x):
    return np.maximum(x, 0)


def relu_backward(dout, x, bug=""):
    if bug:
        return {"ignored": 1.0 * (x > 0), "unchanged": dout, "times x": dout * relu(x)}[bug]
    dout[x <= 0] = 0
    return dout


def softmax(x):
    e = np.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def softmax_backward(dout, x, bug=""):
    p = softmax(x)
    return dout * p * (1 - p) if bug else p * (dout - (dout * p).sum(1, keepdims=True))


def softmax_loss(x, y):
    return -np.log(softmax(x)[np.arange(len(x)), y] + 1e-12).mean()


def softmax_loss_backward(dout, x, y, bug=""):
    p = softmax(x)
    p[np.arange(len(x)), y] -= 1
    return (1 if bug == "ignored" else dout) * p / (1 if bug == "mean" else len(x))


def batch_norm(x, gamma, beta, eps=1e-5):
    return gamma * (x - x.mean(0)) / np.sqrt(x.var(0) + eps) + beta


def batch_norm_backward(dout, x, gamma, beta, eps=1e-5, bug=""):
    normal, g = batch_norm(x, 1, 0, eps), dout * (1 if bug == "gamma" else gamma)
    dx = (g - g.mean(0) - normal * (g * normal).mean(0)) / np.sqrt(x.var(0) + eps)
    dgamma, dbeta = (dout * normal).sum(0), dout.sum(0)
    return (dx, dbeta, dgamma) if bug == "order" else (dx, dgamma, dbeta)


def dropout(x, p):
    return x * (np.random.rand(*x.shape) > p) / (1 - p)


def dropout_backward(dout, x, p, bug=""):
    mask = 1 if bug == "mask" else np.random.rand(*x.shape) > p
    return dout * mask / (1 if bug == "scale" else 1 - p)


def windows(x, size, stride):
    for i, j in np.ndindex(*[(n - size) // stride + 1 for n in x.shape[2:]]):
        yield i, j, np.s_[..., i * stride : i * stride + size, j * stride : j * stride + size]


def conv(x, w, b):
    out = np.zeros((len(x), len(w), x.shape[2] - 1, x.shape[3] - 1), x.dtype)
    for i, j, window in windows(x, 2, 1):
        out[:, :, i, j] = np.tensordot(x[window], w, ([1, 2, 3], [1, 2, 3])) + b
    return out


def conv_backward(dout, x, w, b, bug=""):
    dx, dw = np.zeros_like(x), np.zeros_like(w)
    for i, j, window in windows(x, 2, 1):
        share = np.tensordot(dout[:, :, i, j], w[..., ::-1, ::-1] if bug == "flip" else w, 1)
        dx[window] = share + (0 if bug == "overwrite" else dx[window])
        dw += np.tensordot(dout[:, :, i, j].T, x[window], 1)
    return dx, dw, dout.sum(0 if bug == "bias" else (0, 2, 3))


def max_pool(x):
    n, c, h, w = x.shape
    return x.reshape(n, c, h // 2, 2, w // 2, 2).max((3, 5))


def max_pool_backward(dout, x, bug=""):
    dx = np.zeros_like(x)
    for i, j, window in windows(x, 2, 2):
        mask = 1 if bug == "mask" else x[window] == x[window].max((2, 3), keepdims=True)
        dx[window] = mask * dout[:, :, i, j, None, None]
        if bug == "early":
            break
    return dx


def embedding(table, tokens):
    return table[tokens]


def embedding_backward(dout, table, tokens, bug=""):
    grad = np.zeros_like(table)
    if bug:
        grad[tokens] += dout
    else:
        np.add.at(grad, tokens, dout)
    return grad, None


def normal(*shape):
    return rng.normal(size=shape)


# forward, backward, inputs, and for each bug the words that its diagnosis must contain
LAYERS = {
    "affine": (
        affine,
        affine_backward,
        [normal(4, 2, 3), normal(6, 5), np.zeros(5)],
        {
            "w": "missing transpose",
            "dw": "missing transpose",
            "unsummed": "missing sum over the batch",
            "mean": "extra 1/M",
            "row": "missing sum over the batch",
            "axis": "wrong shape",
            "kept": "reshape them to (5,)",
        },
    ),
    "square": (
        affine,
        affine_backward,
        [normal(3, 3), normal(3, 3), normal(3)],
        {"w": "missing transpose", "dw": "missing transpose", "axis": "sum over the wrong axis"},
    ),
    "relu": (
        relu,
        relu_backward,
        [np.arange(-5.0, 7).reshape(3, 4)],
        {
            "ignored": "upstream gradient ignored",
            "unchanged": "passes the upstream",
            "times x": "extra factor",
        },
    ),
    "softmax": (softmax, softmax_backward, [normal(3, 4)], {"diagonal": "missing paths"}),
    "softmax_loss": (
        softmax_loss,
        softmax_loss_backward,
        [normal(5, 3), np.array([0, 2, 1, 1, 0])],
        {"ignored": "upstream gradient ignored", "mean": "lost 1/M"},
    ),
    "batch_norm": (
        batch_norm,
        batch_norm_backward,
        [3 * normal(6, 3) + 5, np.ones(3), np.zeros(3), 1e-5],
        {"gamma": "multiplied by gamma", "order": "out of order"},
    ),
    "dropout": (
        dropout,
        dropout_backward,
        [normal(4, 5), 0.3],
        {"scale": "0.7 times", "mask": "mask missing"},
    ),
    "conv": (
        conv,
        conv_backward,
        [normal(2, 2, 3, 4), normal(3, 2, 2, 2), normal(3)],
        {"flip": "kernel flipped", "overwrite": "overwritten", "bias": "missing sum"},
    ),
    "max_pool": (
        max_pool,
        max_pool_backward,
        [normal(2, 1, 4, 4)],
        {"mask": "mask missing", "early": "entries left out"},
    ),
    "embedding": (
        embedding,
        embedding_backward,
        [normal(4, 3), np.array([1, 3, 1, 0])],
        {"repeat": "np.add.at"},
    ),
}
