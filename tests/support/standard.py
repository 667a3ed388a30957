"""The examples that courses really show, and a few that strain a page."""

from functools import cache, reduce

from pictures import X, Y, two_two_two

from stepgrad import Value, constant, explain, maximum, nn
from stepgrad.formula import parse


def typed(formula, numbers, wrt=None, **options):
    found = parse(formula, numbers.split())
    return explain(found.output, wrt=wrt and found.find(wrt), **options)


def _logistic():
    x1, x2, y = constant(2, "x1"), constant(0.3, "x2"), constant(1, "y")
    z = Value(0.5, "w1") * x1 + Value(-1, "w2") * x2 + Value(0.1, "b")
    a = z.sigmoid()
    loss = -(y * a.log() + (1 - y) * (1 - a).log())
    z.label, a.label, loss.label = "z", "a", "L"
    return explain(loss, detail="named")


def _batch():
    model, targets = nn.MLP(3, [5, 2], "tanh", "sigmoid", seed=0), [[1, 0], [0, 1], [0, 1], [1, 0]]
    rows = [[0.3, 1.2, -0.5], [1.1, -0.7, 0.2], [-0.4, 0.6, 0.9], [0.8, 0.1, -1.3]]
    return explain(sum(nn.mse(model(x), y) for x, y in zip(rows, targets, strict=True)) / 4)


def _recurrent():
    states = nn.Recurrent(nn.RNNCell(1, 2, seed=0))([[0.5], [-1], [2], [0.3]])
    return explain(nn.mse(states, [1, 0]))


def _kernel():
    image, corners = [[1, 2, 0], [0, 1, 3], [2, 1, 4]], [(0, 0), (0, 1), (1, 0), (1, 1)]
    kernel = dict(zip(corners, map(Value, (1, -1, 0.5, 2)), strict=True))
    sums = [sum(w * image[i + a][j + b] for (a, b), w in kernel.items()) for i, j in corners]
    return explain(reduce(maximum, sums))


def _update():
    model = two_two_two()
    optimizer = nn.SGD([w for x in model.layers for n in x.neurons for w in n.w], lr=0.5)
    return nn.explain_training(lambda: nn.half_sse(model(X), Y), optimizer, digits=9)


def _paths():
    model = nn.MLP(3, [4, 4, 1], "tanh", seed=0)
    return explain(nn.mse(model([2, 3, -1]), 1), wrt=model.parameters()[0])


def chain(length):
    return reduce(lambda x, _: x.sin(), range(length), Value(0.5, "x"))


_NEURON = "1/(1+exp(-(w0*x0 + w1*x1 + w2)))", "w0=2 x0=-1 w1=-3 x1=-2 w2=-3"
_BAYDIN = "ln(x1) + x1*x2 - sin(x2)", "x1=2 x2=5"
_MAKERS = {
    "neuron": lambda: typed(*_NEURON, detail="op"),
    "olah": lambda: typed("c = a + b; d = b + 1; e = c*d", "a=2 b=1", "b"),
    "baydin": lambda: typed(*_BAYDIN),
    "baydin forward": lambda: typed(*_BAYDIN, "x1", mode="forward"),
    "logistic": _logistic,
    "2-2-2": lambda: explain(nn.half_sse(two_two_two()(X), Y)),
    "2-2-2 update": _update,
    "softmax": lambda: explain(
        nn.cross_entropy([Value(z, f"z{i}") for i, z in enumerate([2, 1, 0.1])], 0)
    ),
    "3-5-2": _batch,
    "recurrent": _recurrent,
    "kernel": _kernel,
    "chain": lambda: explain(chain(10)),
    "3-4-4-1": _paths,
}
STANDARD = list(_MAKERS)


@cache
def standard(name):
    return _MAKERS[name]()
