"""Simulated students, who share no code and no derivative with stepgrad.

Each works a problem with its own textbook formulas, rounds in its own way, and may make one
mistake. stepgrad is used only to build the same problem as a walkthrough.
"""

import math
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal

import stepgrad
from stepgrad import Value, explain, nn


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


# name -> (value, derivative from the input x and the output y, with r to round on the way)
UNARY = {
    "exp": (math.exp, lambda x, y, r: y),
    "log": (math.log, lambda x, y, r: 1 / x),
    "sqrt": (math.sqrt, lambda x, y, r: 1 / (2 * y)),
    "sin": (math.sin, lambda x, y, r: math.cos(x)),
    "cos": (math.cos, lambda x, y, r: -math.sin(x)),
    "tanh": (math.tanh, lambda x, y, r: 1 - r(y * y)),
    "sigmoid": (sigmoid, lambda x, y, r: y * r(1 - y)),
    "relu": (lambda x: max(x, 0.0), lambda x, y, r: float(x > 0)),
    "square": (lambda x: x * x, lambda x, y, r: 2 * x),
}
BINARY = {
    "add": (lambda a, b: a + b, lambda a, b, r: (1, 1)),
    "sub": (lambda a, b: a - b, lambda a, b, r: (1, -1)),
    "mul": (lambda a, b: a * b, lambda a, b, r: (b, a)),
    "div": (lambda a, b: a / b, lambda a, b, r: (1 / b, -a / r(b * b))),
}
HABITS = ("three digits", "four digits", "mixed", "calculator", "on show")


def to_digits(x, digits, halves=ROUND_HALF_UP):
    return float(Context(digits, halves).create_decimal(Decimal(f"{x:.12e}")))


class Student:
    """`slip` is (the mistake's name, the number of the chance at which to make it).

    Its habit is to round every result to three or to four digits; to any of several, or not at
    all; to keep all digits in the calculator; or to go on from the right numbers on show.
    """

    def __init__(self, habit, seed, slip=None, key=None):
        self.habit, self.seed, self.slip, self.key = habit, seed, slip, key
        self.chances, self.written, self.count = [], {}, 0

    def slips(self, name):
        self.chances.append((name, sum(x == name for x, _ in self.chances)))
        return self.chances[-1] == self.slip

    def round(self, x):
        self.count += 1
        digits = {"three digits": 3, "four digits": 4}.get(self.habit, 12)
        if self.habit == "mixed":
            digits = (3, 3, 4, 5, 12)[hash((self.seed, self.count)) % 5]
        return to_digits(x, digits, (ROUND_HALF_UP, ROUND_HALF_EVEN)[self.seed % 2])

    def write(self, key, x):
        x = self.round(x)
        self.written[key] = to_digits(x, 3) if self.habit in ("calculator", "on show") else x
        return to_digits(self.key[key], 4) if self.habit == "on show" else x

    def given(self, x):
        return x if x == round(x, 6) or self.habit == "calculator" else to_digits(x, 4)


class Formula:
    """A random graph of operations, by operation, by name or in forward mode."""

    def __init__(self, random, size=None, way=None):
        self.way = way or random.choice(["op", "op", "named", "forward"])
        while not self._draw(random, size or random.randint(3, 12)):
            pass
        nodes = {name: Value(x, name) for name, x in self.leaves.items()}
        self.names = set(nodes)
        for name, op, inputs in self.operations:
            xs = [nodes[x] for x in inputs]
            if op in BINARY or op == "square":
                nodes[name] = (BINARY[op][0] if op in BINARY else lambda x: x**2)(*xs)
            else:
                nodes[name] = getattr(stepgrad, op)(*xs)
            if self.way != "named" or name == "L" or random.random() < 0.5:
                nodes[name].label = name
                self.names.add(name)
        if self.way == "forward":
            self.walk = explain(nodes["L"], detail="op", mode="forward", wrt=nodes["x1"])
        else:
            self.walk = explain(nodes["L"], detail=self.way)
        self.final = "dL/dx1"

    def _draw(self, random, size):
        numbers = [x / 10 for x in range(-30, 31) if abs(x) not in (0, 10)]
        self.leaves = {f"x{i + 1}": random.choice(numbers) for i in range(random.randint(2, 4))}
        values, unused, self.operations = dict(self.leaves), list(self.leaves), []
        while len(self.operations) < size or len(unused) > 1:
            is_pair = random.random() < 0.55 or len(self.operations) >= size
            op = random.choice(list(BINARY if is_pair else UNARY))
            inputs = [unused.pop(random.randrange(len(unused)))]
            if is_pair:
                joins = unused and (random.random() < 0.6 or len(self.operations) >= size)
                others = [x for x in (unused if joins else values) if x != inputs[0]]
                inputs.insert(random.randrange(2), other := random.choice(others))
                unused = [x for x in unused if x != other]
            try:
                value = (BINARY if is_pair else UNARY)[op][0](*(values[x] for x in inputs))
            except (ValueError, ArithmeticError):
                return False
            if abs(value) > 500:
                return False
            values[name := f"u{len(self.operations) + 1}"] = value
            self.operations.append((name, op, inputs))
            unused.append(name)
        self.operations[-1] = ("L", *self.operations[-1][1:])
        try:
            exact = self.solve(Student("calculator", 0), everything=True)
        except (ValueError, ArithmeticError):
            return False
        return abs(exact["dL/dx1"]) > 1e-6

    def _value(self, who, op, xs):
        if op in ("sin", "cos") and who.slips("degrees"):
            return UNARY[op][0](math.radians(xs[0]))
        if op == "log" and who.slips("log base 10"):
            return math.log10(xs[0])
        if op == "div" and who.slips("swapped operands"):
            xs = xs[::-1]
        return (UNARY | BINARY)[op][0](*xs)

    def _local(self, who, op, xs, y, at):
        if op in BINARY:
            swapped = op in ("mul", "div") and who.slips("swapped operands")
            local = BINARY[op][1](*xs, who.round)[1 - at if swapped else at]
        elif op in ("log", "sin", "cos", "square", "sigmoid") and who.slips("output for input"):
            local = UNARY[op][1](y, sigmoid(y), who.round)
        elif op in ("tanh", "sigmoid") and who.slips("input for output"):
            local = UNARY[op][1](*xs, *xs, who.round)
        elif op == "relu" and xs[0] < 0 and who.slips("closed relu"):
            local = 1
        else:
            local = UNARY[op][1](*xs, y, who.round)
        return who.round(-local if local < 0 and who.slips("sign") else local)

    def _product(self, who, op, upstream, local):
        if who.slips("missing upstream"):
            return local
        if op not in ("add", "sub", "relu") and who.slips("missing local"):
            return upstream
        return who.round(upstream * local)

    def solve(self, who, everything=False):
        """What `who` writes down, in that order."""

        def write(name, key, x):
            return who.write(key, x) if everything or name in self.names else who.round(x)

        values = dict(self.leaves)
        terms = {name: [] for name in values} | {name: [] for name, *_ in self.operations}
        slopes = {name: float(name == "x1") for name in values}

        def total(parts):
            if len(parts) > 1:
                parts = [x for x in parts if not who.slips("missing path")]
            found = 0.0
            for x in parts:
                found = who.round(found + x)
            return found

        for name, op, inputs in self.operations:
            xs = [values[x] for x in inputs]
            y = values[name] = write(name, name, self._value(who, op, xs))
            for at, x in enumerate(inputs if self.way == "forward" else ()):
                if slopes[x]:
                    local = self._local(who, op, xs, y, at)
                    terms[name].append(self._product(who, op, slopes[x], local))
            if self.way == "forward":
                slopes[name] = write(name, f"d{name}/dx1", total(terms[name]))
        uses = [x for *_, inputs in self.operations for x in inputs]
        slopes["L"] = 1.0
        for name, op, inputs in reversed(self.operations) if self.way != "forward" else ():
            for at, x in enumerate(inputs):
                local = self._local(who, op, [values[x] for x in inputs], values[name], at)
                terms[x].append(self._product(who, op, slopes[name], local))
                if len(terms[x]) == uses.count(x):
                    slopes[x] = write(x, f"dL/d{x}", total(terms[x]))
        return who.written


class Network:
    """Two layers and a squared error: one sample by neuron, or a batch by layer; then an update."""

    def __init__(self, random):
        self.way = random.choice(["neuron", "layer"])
        self.sizes = [random.randint(2, 3), random.randint(2, 3), random.randint(1, 2)]
        self.kinds = [random.choice(["sigmoid", "tanh", "relu"]), random.choice(["sigmoid", None])]
        self.rate, count = 0.5, random.randint(1, 3) if self.way == "layer" else 1
        digits = random.choice([2, 2, 15])  # typed weights, or random ones
        self.x = [
            [round(random.uniform(-2, 2), 1) for _ in range(count)] for _ in range(self.sizes[0])
        ]
        self.y = [[round(random.random(), 1) for _ in range(count)] for _ in range(self.sizes[2])]
        model = nn.MLP(self.sizes[0], self.sizes[1:], *self.kinds, seed=0)
        for parameter in model.parameters():
            parameter.data = round(random.uniform(-1.2, 1.2), digits)
        self.w = [[[w.data for w in n.w] for n in layer.neurons] for layer in model.layers]
        self.b = [[n.b.data for n in layer.neurons] for layer in model.layers]

        def loss():
            pairs = zip(zip(*self.x, strict=True), zip(*self.y, strict=True), strict=True)
            each = [nn.half_sse(model(list(x)), list(y)) for x, y in pairs]
            cost = sum(each[1:], each[0]) / count if count > 1 else each[0]
            cost.label = "J"
            return cost

        optimizer = nn.SGD(model.parameters(), lr=self.rate)
        self.walk = nn.explain_training(loss, optimizer, detail=self.way)
        self.final = self._key("dW", 1, 0, 0)

    def _key(self, symbol, layer, i, j):
        if self.way == "layer":
            return (
                f"{symbol[:-1]}[{layer}]+[{i + 1},{j + 1}]"
                if "+" in symbol
                else f"{symbol}[{layer}][{i + 1},{j + 1}]"
            )
        letter = symbol.strip("d+").lower()
        letter = "a" if letter == "z" and not self.kinds[layer - 1] else letter
        name = f"{letter}{layer}[{i + 1},{j + 1}]" if letter == "w" else f"{letter}[{layer}]{i + 1}"
        return f"dJ/d{name}" if symbol[0] == "d" else name + "+" * ("+" in symbol)

    def solve(self, who):
        r, order = who.round, {}

        def matrix(symbol, layer, rows, columns, entry):
            def write(i, j):
                key = self._key(symbol, layer, i, j)
                # By neuron, each neuron is finished before the next is begun.
                turn = len(order) if "+" in symbol or self.way == "layer" else None
                phase = ("d" in symbol, -layer if "d" in symbol else layer, i)
                order.setdefault(key, (2, turn) if turn is not None else (0, *phase))
                return who.write(key, entry(i, j))

            return [[write(i, j) for j in range(columns)] for i in range(rows)]

        def total(terms):
            found = 0.0
            for x in terms:
                found = r(found + r(x))
            return found

        count = len(self.x[0])
        ws = [[[who.given(x) for x in row] for row in w] for w in self.w]
        bs = [[who.given(x) for x in b] for b in self.b]
        zs, activations = [], [self.x]

        def forward(layer, w, b, kind):
            a = activations[-1]
            bias = 0 if who.slips("missing bias") else 1
            z = matrix(
                "Z",
                layer,
                len(w),
                count,
                lambda i, m: total([*(w[i][j] * a[j][m] for j in range(len(a))), bias * b[i]]),
            )
            zs.append(z)
            activations.append(
                matrix("A", layer, len(w), count, lambda i, m: UNARY[kind][0](z[i][m]))
                if kind
                else z
            )

        def backward(layer, w, kind, da):
            z, a, before = zs[layer - 1], activations[layer], activations[layer - 1]
            name = next((x for x in _ACTIVATION_SLIPS.get(kind, ()) if who.slips(x)), None)

            def delta(i, m):
                x, y = z[i][m], a[i][m]
                y = {"output for input": UNARY[kind][0](y), "input for output": x}.get(name, y)
                local = (
                    1 if name in ("missing local", "closed relu") else r(UNARY[kind][1](x, y, r))
                )
                return local if name == "missing upstream" else da[i][m] * local

            dz = matrix("dZ", layer, len(w), count, delta) if kind else da
            dw = matrix(
                "dW",
                layer,
                len(w),
                len(before),
                lambda i, j: total(dz[i][m] * before[j][m] for m in range(count)),
            )
            matrix("dB", layer, len(w), 1, lambda i, _: total(dz[i]))
            return dz, dw

        for layer in (1, 2):
            forward(layer, ws[layer - 1], bs[layer - 1], self.kinds[layer - 1])
        sign = -1 if who.slips("sign") else 1
        scale = 2 if who.slips("lost factor") else 1
        scale /= 1 if count > 1 and who.slips("lost factor") else count
        out = activations[2]
        da = matrix(
            "dA", 2, len(out), count, lambda i, m: sign * r(scale) * r(out[i][m] - self.y[i][m])
        )
        dz, dw2 = backward(2, w := ws[1], self.kinds[1], da)
        if len(w) == len(w[0]) and who.slips("missing transpose"):
            w = list(zip(*w, strict=True))
        if who.slips("updated too early"):
            w = [
                [r(x - self.rate * d) for x, d in zip(*rows, strict=True)]
                for rows in zip(w, dw2, strict=True)
            ]
        paths = range(1 if len(w) > 1 and who.slips("missing path") else len(w))
        da = matrix(
            "dA", 1, len(w[0]), count, lambda j, m: total(w[i][j] * dz[i][m] for i in paths)
        )
        _, dw = backward(1, w := ws[0], self.kinds[0], da)
        rate = -self.rate if who.slips("sign") else 1 if who.slips("missing rate") else self.rate
        matrix("W+", 1, len(w), len(w[0]), lambda i, j: w[i][j] - r(rate * dw[i][j]))
        return {key: who.written[key] for key in sorted(order, key=order.get)}


_SMOOTH = ("missing local", "missing upstream", "output for input", "input for output")
_ACTIVATION_SLIPS = {"relu": ("closed relu",), "sigmoid": _SMOOTH, "tanh": _SMOOTH}
