"""A peer: the least that a Value class can be, as one-file programs have it."""

import math


class Value:
    __slots__ = ("data", "grad", "slopes", "sources")

    def __init__(self, data, sources=(), slopes=()):
        self.data, self.grad, self.sources, self.slopes = data, 0, sources, slopes

    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data + other.data, (self, other), (1, 1))

    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data * other.data, (self, other), (other.data, self.data))

    def __pow__(self, n):
        return Value(self.data**n, (self,), (n * self.data ** (n - 1),))

    def log(self):
        return Value(math.log(self.data), (self,), (1 / self.data,))

    def exp(self):
        return Value(grown := math.exp(self.data), (self,), (grown,))

    def relu(self):
        return Value(max(0, self.data), (self,), (float(self.data > 0),))

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __truediv__(self, other):
        return self * other**-1

    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        order, seen = [], set()

        def visit(node):
            if node not in seen:
                seen.add(node)
                for source in node.sources:
                    visit(source)
                order.append(node)

        visit(self)
        self.grad = 1
        for node in reversed(order):
            for source, slope in zip(node.sources, node.slopes):  # noqa: B905
                source.grad += slope * node.grad
