# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 11. Beyond first derivatives
#
# The backward pass is only multiplying and adding. If it does that with Values in place of plain
# numbers, the gradient becomes a graph too, and can be differentiated again.

# %%
import numpy as np

from stepgrad import Lesson, Value, draw, explain, grad, hessian, jacobian, jvp, log, sin, symbolic

lesson = Lesson("11")

x = Value(3, "x")
(first,) = grad(x**3, [x], create_graph=True)
(second,) = grad(first, [x], create_graph=True)
print(f"x³ at 3: the first derivative 3x² is {first.data}, and the second, 6x, is {second.data}")
print("as formulas:", *symbolic(x**3, x), "and", *symbolic(first, x))
first.label = "dy/dx"
lesson.show(draw(first, view="forward"), "gradient_as_a_graph")

# %% [markdown]
# ## Newton's method
#
# The second derivative says how fast the slope changes, and so how far off the slope will reach
# zero. Newton's method jumps there: x := x − f′(x) / f″(x). It needs no learning rate. With several
# inputs, the second derivatives form a matrix, the *Hessian* H, and the step solves
# H × step = gradient.
#
# Rosenbrock's function is a narrow, curved valley whose lowest point is (1, 1). Gradient descent
# needs a rate small enough for the steep walls, and so crawls along the floor.


# %%
def valley(p):
    return (1 - p[0]) ** 2 + 10 * (p[1] - p[0] ** 2) ** 2


def follow(step, count):
    trail = [np.array([-1.0, 1.5])]
    for _ in range(count):
        trail.append(trail[-1] - step(trail[-1]))
    return np.array(trail)


newton = follow(lambda p: np.linalg.solve(hessian(valley, p), jacobian(valley, p)), 8)
descent = follow(lambda p: 0.015 * np.array(jacobian(valley, p)), 200)

newton_errors, descent_errors = (np.linalg.norm(trail - 1, axis=1) for trail in (newton, descent))
print("Newton's distances from (1, 1):", *(f"{error:.1g}" for error in newton_errors))
print(f"gradient descent's distance after 200 steps: {descent_errors[-1]:.1g}")

ax = lesson.axes("x", "y")
grid = np.meshgrid(np.linspace(-1.6, 1.6, 200), np.linspace(-1.6, 2, 200))
ax.contour(*grid, valley(grid), np.geomspace(0.1, 100, 9), colors="0.75", linewidths=0.7)
ax.plot(*descent.T, ".-", label="gradient descent, 200 steps")
ax.plot(*newton.T, "o-", label="Newton, 8 steps")
ax.grid(False)
lesson.show(ax, "newton")

# %% [markdown]
# Near the end, Newton doubles its correct digits with each step. Why not train networks so? The
# Hessian of a million weights has 10¹² entries. And Newton seeks *any* flat point, so far from a
# minimum it may jump uphill.
#
# ## Forward mode and reverse mode
#
# The chain rule can be multiplied out from either end. Backpropagation is *reverse mode*: it starts
# at one output, and finds how it depends on every input. *Forward mode* starts at one input, and
# carries "how fast do I move?" along with each number, so it needs no graph. That speed is called
# a *tangent*, and is written with a dot. A gradient is written with a bar.
#
# Here are both modes on y = log x1 + x1 x2 − sin x2, the example in the survey by Baydin and
# others. The first table finds dy/dx1 alone. The second finds dy/dx1 and dy/dx2.

# %%
x1, x2 = Value(2, "x1"), Value(5, "x2")
y = log(x1) + x1 * x2 - sin(x2)
y.label = "y"
forwards = explain(y, mode="forward", wrt=x1)
lesson.show(forwards.table(), "forward_trace")
lesson.show(explain(y, notation="bar").table(), "reverse_trace")

# %% [markdown]
# All the derivatives of all the outputs form a table, the *Jacobian*. **A reverse pass gives one
# row of it, and a forward pass one column.** `jvp` makes one forward pass.


# %%
def by_forward_mode(f, point):
    """The Jacobian, and the number of passes that it took."""
    columns = [jvp(f, point, direction)[1] for direction in np.eye(len(point))]
    return np.array(columns).T, len(columns)


def by_reverse_mode(f, point):
    inputs = [Value(number) for number in point]
    rows = [grad(output, inputs) for output in f(inputs)]
    return np.array(rows), len(rows)


def many_to_one(xs):  # like a loss, of many weights
    return [sum(sin(k * x) for k, x in enumerate(xs, 1)) ** 2]


def one_to_many(xs):  # like a simulation, with one dial to turn
    return [sin(k * xs[0]) for k in range(50)]


for f, point in (many_to_one, np.linspace(0, 1, 50)), (one_to_many, [0.5]):
    forward, forward_passes = by_forward_mode(f, point)
    reverse, reverse_passes = by_reverse_mode(f, point)
    print(f"{f.__name__}: passes forward {forward_passes}, in reverse {reverse_passes}; ", end="")
    print(f"the Jacobians differ by {np.abs(forward - reverse).max():.0e}")

# %% [markdown]
# A loss has one output and very many inputs. That is why networks are trained in reverse mode, and
# pay for it with the memory that holds the graph.
#
# ## Exercise
#
# Write one step of Newton's method for a function f of one Value. It takes the number x, and
# returns the next number.


# %%
def newton_step(f, x):
    raise NotImplementedError  # start with x = Value(x)


# %%
def is_newton(step):
    bottom, nearer = step(lambda x: 3 * (x - 2) ** 2, 10.0), step(lambda x: x.exp() - 2 * x, 0.0)
    assert not isinstance(bottom, Value), "Return a plain number: use .data."
    assert np.isclose(bottom, 2), f"From 10, it goes to {bottom} on 3 (x − 2)², and not to 2."
    assert np.isclose(nearer, 1), f"From 0, it goes to {nearer} on exp(x) − 2x, and not to 1."


lesson.check(newton_step, is_newton, "The first `grad` needs create_graph=True.")
