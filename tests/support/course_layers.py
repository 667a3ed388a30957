"""More layers from courses. A wrong one has the words that would name its bug."""

import numpy as np

rng = np.random.default_rng(7)
LABELS, TARGETS = np.array([2, 0, 1, 2, 3]), rng.integers(0, 2, (1, 6)).astype(float)
IMAGES = (2, 2, 5, 5), (3, 2, 3, 3), (3,)


def sig(z):
    return 1 / (1 + np.exp(-z))


def columns(a, w, b):
    return w @ a + b


def bce(a, y):
    return float(-np.mean(y * np.log(a) + (1 - y) * np.log(1 - a)))


def mse(p, t):
    return ((p - t) ** 2).mean()


def svm(s, y, slope=False):
    rows = np.arange(len(y))
    margins = np.maximum(0, s - s[rows, y][:, None] + 1)
    margins[rows, y] = 0
    if not slope:
        return margins.sum() / len(y)
    ds = 1.0 * (margins > 0)
    ds[rows, y] -= ds.sum(1) if slope == "right" else 0
    return ds / len(y)


def log_softmax(x):
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def entropy(x, y):
    return -log_softmax(x)[range(len(y)), y].sum() / len(y)


def norm(x, g, b):
    return g * (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) + b


def norm_back(d, x, g, b, through=1, axis=0):
    h, e = norm(x, 1, 0), d * g
    shared = e.mean(1, keepdims=True) + h * (e * h).mean(1, keepdims=True)
    dx = (e - through * shared) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    return dx, (d * h).sum(axis), d.sum(0)


def rnn(x, h, u, v):
    return np.tanh(x @ u + h @ v)


def rnn_back(d, x, h, u, v, turn=np.transpose, power=2):
    e = d * (1 - rnn(x, h, u, v) ** power)
    return e @ u.T, e @ turn(v), x.T @ e, h.T @ e


def conv(x, w, b):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    out = np.zeros((len(x), len(w), 3, 3))
    for n, f, i, j in np.ndindex(out.shape):
        out[n, f, i, j] = (padded[n, :, 2 * i : 2 * i + 3, 2 * j : 2 * j + 3] * w[f]).sum() + b[f]
    return out


def conv_back(d, x, w, b, crop=np.s_[..., 1:-1, 1:-1], stride=2, keep=1):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    dx, dw = np.zeros_like(padded), np.zeros_like(w)
    for n, f, i, j in np.ndindex(d.shape):
        at = np.s_[n, :, stride * i : stride * i + 3, stride * j : stride * j + 3]
        dx[at] += w[f] * d[n, f, i, j]
        dw[f] = keep * dw[f] + padded[at] * d[n, f, i, j]
    return dx[crop], dw, d.sum((0, 2, 3))


def pool(x):
    return np.stack([x[:, i : i + 3].max(1) for i in range(x.shape[1] - 2)], 1)


def pool_back(d, x, keep=1):
    dx = np.zeros_like(x)
    for n, i in np.ndindex(d.shape):
        at = n, i + x[n, i : i + 3].argmax()
        dx[at] = keep * dx[at] + d[n, i]
    return dx


def average(x):
    return x.reshape(len(x), -1, 4).mean(2)


def drop(x, seed=3):
    return x * (np.random.default_rng(seed).random(x.shape) < 0.8) / 0.8


def single(x, w):
    return np.tanh(x.astype("f") @ w.astype("f"))


def single_back(d, x, w):
    e = (d * (1 - single(x, w) ** 2)).astype("f")
    return e @ w.T.astype("f"), x.T.astype("f") @ e


def but(backward, **changes):
    return lambda *arrays: backward(*arrays, **changes)


COLUMNS = (4, 6), 0.01 * rng.normal(size=(3, 4)), np.zeros((3, 1))
CHANCES = rng.uniform(0.05, 0.95, (1, 6)), TARGETS
NORM, RNN = ((4, 5), np.ones(5), np.zeros(5)), ((2, 3), (2, 4), (3, 4), (4, 4))
SCORES = (5, 4), LABELS

RIGHT = [
    (columns, lambda d, a, w, b: (w.T @ d, d @ a.T, d.sum(1, keepdims=True)), COLUMNS),
    (bce, lambda d, a, y: (d * (a - y) / (a * (1 - a)) / a.size, None), CHANCES),
    (mse, lambda d, p, t: 2 * d * (p - t) / p.size, [(5, 3), (5, 3)]),
    (svm, lambda d, s, y: d * svm(s, y, "right"), SCORES),
    (entropy, lambda d, x, y: d * (np.exp(log_softmax(x)) - np.eye(4)[y]) / 5, SCORES),
    (log_softmax, lambda d, x: d - np.exp(log_softmax(x)) * d.sum(-1, keepdims=True), [(3, 4)]),
    (norm, norm_back, NORM),
    (rnn, rnn_back, RNN),
    (conv, conv_back, IMAGES),
    (pool, pool_back, [(3, 8)]),
    (pool, pool_back, [rng.integers(-4, 5, (3, 8)).astype(float)]),
    (average, lambda d, x: np.repeat(d, 4, 1) / 4, [(3, 8)]),
    (drop, lambda d, x: drop(d), [(4, 6)]),
    (single, single_back, [(8, 20), 0.2 * rng.normal(size=(20, 5))]),
    (sig, lambda d, z: d * sig(z) * (1 - sig(z)), [10 * rng.normal(size=(4, 4))]),
    (
        lambda w, r: r * (w * w).sum(),
        lambda d, w, r: (2 * d * r * w, d * (w * w).sum()),
        [(9,), 0.1],
    ),
]

WRONG = [
    (columns, lambda d, a, w, b: (w.T @ d, d @ a.T, d.sum(1)), COLUMNS, "reshape"),
    (columns, lambda d, a, w, b: (w.T @ d, d @ a.T, d), COLUMNS, "missing sum over the batch"),
    (columns, lambda d, a, w, b: (w.T @ d, d @ a, d.sum(1)[:, None]), COLUMNS, "transpose"),
    (columns, lambda d, a, w, b: (w.T @ d, d @ a.T / 6, d.sum(1)[:, None]), COLUMNS, "extra 1/M"),
    (columns, lambda d, a, w, b: (d @ a.T, d.sum(1)[:, None], w.T @ d), COLUMNS, "out of order"),
    (bce, lambda d, a, y: (d * (a - y) / (a * (1 - a)), None), CHANCES, "lost 1/M"),
    (bce, lambda d, a, y: (d * (a - y) / a.size, None), CHANCES, "gradient of the logits"),
    (mse, lambda d, p, t: 2 * d * (p - t) / len(p), [(5, 3), (5, 3)], "lost 1/M"),
    (mse, lambda d, p, t: d * (p - t) / p.size, [(5, 3), (5, 3)], "0.5 times"),
    (mse, lambda d, p, t: 2 * d * (t - p) / p.size, [(5, 3), (5, 3)], "sign flipped"),
    (mse, lambda d, p, t: 2 * (p - t) / p.size, [(5, 3), (5, 3)], "upstream gradient ignored"),
    (svm, lambda d, s, y: d * svm(s, y, "others only"), SCORES, "entries left out"),
    (entropy, lambda d, x, y: d * (np.exp(log_softmax(x)) - np.eye(4)[y]), SCORES, "lost 1/M"),
    (entropy, lambda d, x, y: d * np.exp(log_softmax(x)) / 5, SCORES, "label's term"),
    (log_softmax, lambda d, x: d * (1 - np.exp(log_softmax(x))), [(3, 4)], "missing paths"),
    (norm, but(norm_back, through=0), NORM, "missing paths"),
    (norm, but(norm_back, axis=1), NORM, "wrong shape"),
    (rnn, but(rnn_back, turn=np.asarray), RNN, "missing transpose"),
    (rnn, but(rnn_back, power=1), RNN, "square missing"),
    (conv, but(conv_back, crop=np.s_[...]), IMAGES, "wrong shape"),
    (conv, but(conv_back, stride=1), IMAGES, "stride"),
    (conv, but(conv_back, keep=0), IMAGES, "overwritten"),
    (pool, but(pool_back, keep=0), [(3, 8)], "overwritten"),
    (average, lambda d, x: np.repeat(d, 4, 1), [(3, 8)], "4 times"),
    (drop, lambda d, x: drop(d) * 0.8, [(4, 6)], "0.8 times"),
    (drop, lambda d, x: drop(d, seed=4), [(4, 6)], "mask"),
    (sig, lambda d, z: d * z * (1 - z), [(4, 4)], "input used for output"),
    (sig, lambda d, z: sig(z) * (1 - sig(z)), [(4, 4)], "upstream gradient ignored"),
    (lambda x: np.maximum(x, 0), lambda d, x: d * (d > 0), [(4, 4)], "mask"),
    (
        single,
        lambda d, x, w: (single_back(d, x, w)[0], single_back(d, x, w)[1].T),
        [(4, 3), (3, 3)],
        "transpose",
    ),
]
