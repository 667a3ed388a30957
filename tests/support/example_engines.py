"""Right engines of several designs, as source text, and bugs to plant in them."""

CLOSURES = """
import math

class Value:
    def __init__(self, data, _prev=(), _op="", label=""):
        self.data, self.grad = data, 0.0
        self._prev, self._op, self.label = set(_prev), _op, label
        self._backward = lambda: None

    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        total = Value(self.data + other.data, (self, other), "+")
        def step():
            self.grad += total.grad
            other.grad += total.grad
        total._backward = step
        return total

    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        product = Value(self.data * other.data, (self, other), "*")
        def step():
            self.grad += other.data * product.grad
            other.grad += self.data * product.grad
        product._backward = step
        return product

    def __pow__(self, n):
        assert isinstance(n, (int, float))
        power = Value(self.data**n, (self,), f"**{n}")
        def step():
            self.grad += n * self.data ** (n - 1) * power.grad
        power._backward = step
        return power

    def exp(self):
        e = Value(math.exp(self.data), (self,), "exp")
        def step():
            self.grad += e.data * e.grad
        e._backward = step
        return e

    def log(self):
        ln = Value(math.log(self.data), (self,), "log")
        def step():
            self.grad += ln.grad / self.data
        ln._backward = step
        return ln

    def tanh(self):
        square = math.exp(2 * self.data)
        t = Value((square - 1) / (square + 1), (self,), "tanh")
        def step():
            self.grad += (1 - t.data**2) * t.grad
        t._backward = step
        return t

    def relu(self):
        r = Value(max(self.data, 0), (self,), "relu")
        def step():
            self.grad += (self.data >= 0) * r.grad
        r._backward = step
        return r

    def __neg__(self): return self * -1
    def __sub__(self, other): return self + -other
    def __truediv__(self, other): return self * other**-1
    def __radd__(self, other): return self + other
    def __rmul__(self, other): return self * other
    def __rsub__(self, other): return -self + other
    def __rtruediv__(self, other): return self**-1 * other
    def __rpow__(self, other): return (self * math.log(other)).exp()
    def sigmoid(self): return 1 / (1 + (-self).exp())

    def backward(self):
        order, seen = [], set()
        def visit(node):
            if node not in seen:
                seen.add(node)
                for source in node._prev: visit(source)
                order.append(node)
        visit(self)
        self.grad = 1.0
        for node in reversed(order): node._backward()
"""

LOCALS = """
import math

class Value:
    __slots__ = ("value", "gradient", "parents", "slopes")

    def __init__(self, value, parents=(), slopes=()):
        self.value, self.gradient, self.parents, self.slopes = value, 0, parents, slopes

    def __add__(a, b): b = wrap(b); return Value(a.value + b.value, (a, b), (1, 1))
    def __sub__(a, b): b = wrap(b); return Value(a.value - b.value, (a, b), (1, -1))
    def __mul__(a, b): b = wrap(b); return Value(a.value * b.value, (a, b), (b.value, a.value))
    def __truediv__(a, b):
        b = wrap(b)
        return Value(a.value / b.value, (a, b), (1 / b.value, -a.value / b.value**2))
    def __pow__(a, b):
        b = wrap(b)
        by_b = a.value**b.value * math.log(a.value) if a.value > 0 else 0
        return Value(a.value**b.value, (a, b), (b.value * a.value ** (b.value - 1), by_b))
    __radd__, __rmul__ = __add__, __mul__
    def __rsub__(a, b): return wrap(b) - a
    def __rtruediv__(a, b): return wrap(b) / a
    def __rpow__(a, b): return wrap(b) ** a
    def __abs__(a): return Value(abs(a.value), (a,), (math.copysign(1, a.value),))
    def sin(a): return Value(math.sin(a.value), (a,), (math.cos(a.value),))
    def cos(a): return Value(math.cos(a.value), (a,), (-math.sin(a.value),))
    def sqrt(a): return Value(a.value**0.5, (a,), (0.5 / a.value**0.5,))
    def Sigmoid(a): s = 1 / (1 + math.exp(-a.value)); return Value(s, (a,), (s * (1 - s),))
    def leaky_relu(a, slope=0.1):
        return Value(max(a.value, slope * a.value), (a,), (1 if a.value > 0 else slope,))

    def backprop(self):
        order, seen = [], set()
        def visit(node):
            if node in seen: return
            seen.add(node)
            for parent in node.parents: visit(parent)
            order.append(node)
        visit(self)
        self.gradient = 1
        for node in order[::-1]:
            for parent, slope in zip(node.parents, node.slopes):
                parent.gradient += slope * node.gradient

def wrap(x):
    return x if isinstance(x, Value) else Value(x)
"""

TAPE = """
import math
TAPE = []

class Value:
    def __init__(self, val):
        self.val, self.grad = val, None

    def record(self, *edges):
        TAPE.append((self, edges))
        return self

    def __add__(a, b): return Value(a.val + b.val).record((a, 1), (b, 1))
    def __mul__(a, b): return Value(a.val * b.val).record((a, b.val), (b, a.val))
    def exp(a): return Value(math.exp(a.val)).record((a, math.exp(a.val)))

    def backward(self, seed):
        self.grad = seed
        for node, edges in reversed(TAPE):
            for source, slope in edges if node.grad is not None else ():
                source.grad = (source.grad or 0) + slope * node.grad
        TAPE.clear()
"""

# It follows every path, passing along only that path's share: slow, but right.
PATHS = """
class Value:
    def __init__(self, data, label, edges=()):
        self.data, self.label, self.edges, self.grad = data, label, edges, 0.0

    def __add__(a, b): return Value(a.data + b.data, "", [(a, 1), (b, 1)])
    def __mul__(a, b): return Value(a.data * b.data, "", [(a, b.data), (b, a.data)])
    def relu(a): return a if a.data > 0 else Value(0.0, "")

    def backward(self, share=1.0):
        self.grad += share
        for source, slope in self.edges:
            source.backward(share * slope)
"""


def edited(source, *edits):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source, old
        source = source.replace(old, new)
    return source


def build(source):
    names = {}
    exec(source, names)
    return names["Value"]


NUMPY = edited(CLOSURES, "import math", "import numpy as math", "= data, 0.0", "= KIND(data), 0.0")
RIGHT = {
    "closures": CLOSURES,
    "stored local derivatives": LOCALS,
    "a tape": TAPE,
    "a tape that is never cleared": edited(TAPE, "TAPE.clear()", ""),
    "every path": PATHS,
    "NumPy scalars": NUMPY + "KIND = math.float64",
    "32-bit floats": NUMPY + "KIND = math.float32",
    "NumPy arrays": NUMPY + "KIND = lambda x: math.array(x, float)",
    "gradients in a dict": edited(
        PATHS,
        *(", self.grad = data, label, edges, 0.0", " = data, label, edges"),
        *("share=1.0):", "share=1.0, grads=None):\n        grads = {} if grads is None else grads"),
        *("self.grad += share", "grads[self] = grads.get(self, 0) + share"),
        *("(share * slope)", "(share * slope, grads)\n        return grads"),
    ),
    "guarded and rounded": edited(
        CLOSURES,
        *("math.log(self.data)", "math.log(self.data + 1e-8)"),
        *("math.exp(self.data)", "2.71828**self.data"),
    ),
    "no reflected operators": CLOSURES + "del Value.__radd__, Value.__rmul__, Value.__pow__",
    "whole exponents only": edited(CLOSURES, "(int, float)", "int"),
}

_VISIT = "for source in node._prev: visit(source)\n                order.append(node)"
_EARLY = "order.insert(0, node)\n                for source in node._prev: visit(source)"
_LOOP = "for node in reversed(order): node._backward()"
_QUEUE = """queue = [self]
        for node in queue:
            node._backward()
            queue += [x for x in node._prev if x not in queue]"""
_EQUAL = """def __eq__(a, b): return a.data == b.data
    def __hash__(a): return hash(a.data)
    def __neg__"""

# (kind, method, words of the mistake, engine, old text, new text, ...)
PLANTED = [
    ("forward", "__rsub__", "reversed", CLOSURES, "-self + other", "self - other"),
    ("forward", "__rpow__", "reversed", CLOSURES, "(self * math.log(other)).exp()", "self**other"),
    ("forward", "__rtruediv__", "reversed", CLOSURES, "self**-1 * other", "self / other"),
    ("forward", "__rsub__", "reversed", LOCALS, "return wrap(b) - a", "return a - b"),
    ("forward", "__sub__", "`x + y`", CLOSURES, "self + -other", "self + other"),
    ("forward", "tanh", "value", CLOSURES, "math.exp(2 * self.data)", "math.exp(self.data)"),
    ("forward", "sigmoid", "at -x", CLOSURES, "(-self).exp()", "self.exp()"),
    ("forward", "log", "log10", CLOSURES, "math.log(self.data)", "math.log10(self.data)"),
    ("forward", "exp", "`return`", CLOSURES, "        return e\n", ""),
    (
        "forward",
        "__abs__",
        "operand",
        LOCALS,
        "(a): return Value(abs",
        "(a): a.value = abs(a.value); return Value(abs",
    ),
    ("forward", "relu", "value", CLOSURES, "max(self.data, 0)", "min(max(self.data, 0), 5)"),
    ("overwrite", "__add__", "`=` for `+=`", CLOSURES, "+= total", "= total"),
    ("overwrite", "__add__", "`=` for `+=`", CLOSURES, "self.grad += total", "self.grad = total"),
    ("overwrite", "__mul__", "`=` for `+=`", CLOSURES, "other.grad += self", "other.grad = self"),
    ("overwrite", "__pow__", "`=` for `+=`", CLOSURES, "+= n *", "= n *"),
    ("overwrite", "tanh", "`=` for `+=`", CLOSURES, "+= (1 - t", "= (1 - t"),
    ("overwrite", "exp", "`=` for `+=`", CLOSURES, "+= e.data", "= e.data"),
    ("overwrite", "relu", "`=` for `+=`", CLOSURES, "+= (self.data >= 0)", "= (self.data >= 0)"),
    ("overwrite", "backprop", "`=` for `+=`", LOCALS, "gradient += slope", "gradient = slope"),
    ("overwrite", "backward", "`=` for `+=`", TAPE, "(source.grad or 0) + ", ""),
    (
        "overwrite",
        "backprop",
        "same node",
        LOCALS,
        "zip(node.parents, node.slopes)",
        "dict(zip(node.parents, node.slopes)).items()",
    ),
    ("order", "backward", "one step", CLOSURES, "reversed(order)", "order"),
    ("order", "backward", "before all", CLOSURES, _VISIT, _EARLY),
    ("order", "backward", "before all", CLOSURES, _LOOP, _QUEUE),
    ("order", "backward", "one step", CLOSURES, "reversed(order)", "seen"),
    ("order", "backward", "more than once", CLOSURES, "if node not in seen", "if True"),
    ("order", "backward", "one step", CLOSURES, _LOOP, "self._backward()"),
    ("order", "backprop", "more than once", LOCALS, "if node in seen: return", ""),
    ("order", "backward", "one step", TAPE, "reversed(TAPE)", "TAPE"),
    ("order", "backward", "more than once", PATHS, "(share * slope)", "(self.grad * slope)"),
    (
        "order",
        "__eq__",
        "count as equal",
        LOCALS,
        "def __abs__",
        _EQUAL.replace("data", "value").replace("__neg__", "__abs__"),
    ),
    ("no gradient", "backward", "output's to 1", CLOSURES, "self.grad = 1.0", "pass"),
    ("no gradient", "backward", "never run", CLOSURES, "node._backward()", "node._backward"),
    ("no gradient", "tanh", "No gradient", CLOSURES, " t._backward = step", " t.backward_ = step"),
    (
        "no gradient",
        "__mul__",
        "reaches y",
        CLOSURES,
        "other.grad += self.data * product.grad",
        "pass",
    ),
    ("no gradient", "__neg__", "No gradient", CLOSURES, "self * -1", "Value(-self.data)"),
    ("no gradient", "__pow__", "reaches y", LOCALS, ", by_b))", ", 0))"),
    ("no gradient", "exp", "not recorded", CLOSURES, '(self,), "exp"', '(), "exp"'),
    ("no gradient", "__mul__", "not recorded", CLOSURES, '(self, other), "*"', '(self,), "*"'),
    ("no gradient", "__add__", "on its operand", CLOSURES, "total._backward =", "self._backward ="),
    ("upstream", "tanh", "without multiplying", CLOSURES, " * t.grad", ""),
    ("upstream", "__add__", "without multiplying", CLOSURES, "+= total.grad", "+= 1"),
    ("upstream", "__mul__", "without multiplying", CLOSURES, " * product.grad", ""),
    ("upstream", "__pow__", "without multiplying", CLOSURES, " * power.grad", ""),
    ("upstream", "backprop", "without multiplying", LOCALS, " * node.gradient", ""),
    (
        "upstream",
        "tanh",
        "only when",
        CLOSURES,
        "(1 - t.data**2) * t.grad",
        "1 - t.data**2 * t.grad",
    ),
    ("formula", "backward", "start at 1", CLOSURES, "self.grad = 1.0", "self.grad = self.data"),
    ("formula", "tanh", "1 - out for", CLOSURES, "1 - t.data**2", "1 - t.data"),
    ("formula", "tanh", "uses the input", CLOSURES, "1 - t.data**2", "1 - self.data**2"),
    ("formula", "__pow__", "lower the exponent", CLOSURES, "** (n - 1)", "** n"),
    ("formula", "__mul__", "swapped", LOCALS, "(b.value, a.value)", "(a.value, b.value)"),
    ("formula", "__sub__", "sign", LOCALS, "(1, -1)", "(1, 1)"),
    ("formula", "__truediv__", "sign", LOCALS, "-a.value / b", "a.value / b"),
    ("formula", "cos", "sign", LOCALS, "-math.sin", "math.sin"),
    ("formula", "sqrt", "2 times", LOCALS, "0.5 / a", "1 / a"),
    ("formula", "exp", "1.001 times", CLOSURES, "+= e.data", "+= 1.001 * e.data"),
    ("formula", "exp", "x itself", CLOSURES, "+= e.data", "+= self.data"),
    ("formula", "relu", "taken to be 1", CLOSURES, "(self.data >= 0)", "(r.data >= 0)"),
    ("formula", "leaky_relu", "negative x only", LOCALS, "else slope,", "else 0,"),
    ("formula", "Sigmoid", "uses the input", LOCALS, "s * (1 - s)", "a.value * (1 - a.value)"),
    (
        "crash",
        "__rmul__",
        "calls itself",
        CLOSURES,
        "other): return self * other\n",
        "other): return other * self\n",
    ),
    ("crash", "__pow__", "logarithm", LOCALS, " if a.value > 0 else 0\n", "\n"),
    (
        "crash",
        "__pow__",
        "ZeroDivisionError",
        CLOSURES,
        "self.data ** (n - 1)",
        "power.data / self.data",
    ),
    ("crash", "tanh", "calls None", CLOSURES, " t._backward = step", " t._backward = step()"),
    ("crash", "log", "NameError", CLOSURES, "math.log(self.data)", "np.log(self.data)"),
    ("crash", "backward", "AttributeError", CLOSURES, "in node._prev", "in node._children"),
]
