# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 13. Build an engine
#
# You have used `Value` for twelve lessons. Now write one. It takes about forty lines, and there are
# three mistakes that nearly everyone makes on the way. We will make all three, and let
# `check_engine` find them: it runs small programs on your class, and compares every value and
# gradient with stepgrad's.

# %%
import math

from stepgrad import GradientMismatch, Lesson, check_engine, draw

lesson = Lesson("13")
SEED = 0


def examine(engine):
    """Print what the checker says, and return the bugs that it found."""
    try:
        print(check_engine(engine, seed=SEED))
    except GradientMismatch as error:
        print(error)
        return error.findings
    return ()


# %% [markdown]
# ## Stage 1: numbers that remember
#
# A node holds its number, the nodes that it was made from, and its *slopes*: the local derivative
# by each of those. For a + b they are 1 and 1; for a × b they are b and a.
#
# Each later stage is a subclass of the one before, so it keeps all that we have written.
# `type(self)` makes the result a node of whichever stage is in use.


# %%
class Stage1:
    def __init__(self, data, inputs=(), slopes=(), op="", label=""):
        self.data, self.grad = data, 0.0
        self.inputs, self.slopes = inputs, slopes
        self.op, self.label = op, label

    def as_node(self, other):
        return other if isinstance(other, Stage1) else type(self)(other)

    def __add__(self, other):
        other = self.as_node(other)
        return type(self)(self.data + other.data, (self, other), (1, 1), "+")

    def __mul__(self, other):
        other = self.as_node(other)
        return type(self)(self.data * other.data, (self, other), (other.data, self.data), "*")


w, x = Stage1(-3, label="w"), Stage1(2, label="x")
lesson.show(draw(w * x + 7, view="forward"), "forward")
no_backward = examine(Stage1)

# %% [markdown]
# `draw` shows your nodes as they are. The checker finds the values right, and misses only a
# backward pass.
#
# ## Stage 2: the chain rule
#
# The output's gradient is 1. Each node hands its inputs its own gradient times the slope, and then
# they do the same. That sounds right. Is it?


# %%
class Stage2(Stage1):
    def hand_back(self):
        for source, slope in zip(self.inputs, self.slopes, strict=True):
            source.grad = slope * self.grad

    def backward(self):
        self.grad = 1.0
        waiting = [self]
        while waiting:
            node = waiting.pop()
            node.hand_back()
            waiting += node.inputs


overwritten = examine(Stage2)
lesson.show(overwritten[0].picture, "overwrite")

# %% [markdown]
# In x + x there are two paths to x, and the second share replaced the first. Paths add up, as in
# lesson 1. So write `+=`.
#
# ## Stage 3: add the shares


# %%
class Stage3(Stage2):
    def hand_back(self):
        for source, slope in zip(self.inputs, self.slopes, strict=True):
            source.grad += slope * self.grad


out_of_order = examine(Stage3)
lesson.show(out_of_order[0].picture, "order")

# %% [markdown]
# One bug was hiding another. The node a is used twice, so it joins the waiting list twice, and
# hands back its whole gradient both times.
#
# ## Stage 4: the right order
#
# A node must hand back once, and only when all its users have. List each node after its inputs,
# which is called a *topological order*, and go through the list from the end.


# %%
class Stage4(Stage3):
    def backward(self):
        order, seen = [], set()

        def visit(node):
            if node not in seen:
                seen.add(node)
                for source in node.inputs:
                    visit(source)
                order.append(node)

        visit(self)
        self.grad = 1.0
        for node in reversed(order):
            node.hand_back()


in_order = examine(Stage4)

# %% [markdown]
# It passes. The notes are not failures: they say what the engine cannot do yet.
#
# ## Stage 5: more operations
#
# A new function needs only its value and its slope. Subtraction needs neither, since it can be
# built from + and ×. For `2 * x`, Python calls `x.__rmul__(2)`, and it is tempting to reuse
# `__mul__` for that, and likewise for the others.


# %%
class Stage5(Stage4):
    def tanh(self):
        t = math.tanh(self.data)
        return type(self)(t, (self,), (1 - t * t,), "tanh")

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    __radd__, __rmul__, __rsub__ = Stage1.__add__, Stage1.__mul__, __sub__


reversed_operands = examine(Stage5)

# %% [markdown]
# 3 − x is not x − 3. A check of gradients against nudging would not see this, because the engine
# differentiates the wrong formula correctly. Mend it, and the engine can run a neuron.


# %%
class Stage6(Stage5):
    def __rsub__(self, other):
        return -self + other


mended = examine(Stage6)

weight, signal = Stage6(-3, label="w"), Stage6(2, label="x")
activation = (weight * signal + 6.5).tanh()
activation.backward()
lesson.show(draw(activation), "neuron")

# %% [markdown]
# From a terminal, `stepgrad check my_engine.py` does the same for a file or a notebook.
#
# ## Exercise
#
# Give the engine `x.exp()`, `x ** n` for a plain number n, and `x / y`. Two of them need a slope;
# the third can be built from what you have.


# %%
class Engine(Stage6):
    def exp(self):
        raise NotImplementedError

    def __pow__(self, n):
        raise NotImplementedError

    def __truediv__(self, other):
        raise NotImplementedError


# %%
def passes_the_checker(engine):
    if not {"exp", "__pow__", "__truediv__"} <= set(check_engine(engine).operations):
        raise NotImplementedError


lesson.check(Engine, passes_the_checker, "The slope of xⁿ is n xⁿ⁻¹, and x / y is x × y⁻¹.")
