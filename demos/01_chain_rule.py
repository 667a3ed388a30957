# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 1. A derivative, a Value and the chain rule
#
# Training a network means asking one question about each of its numbers: *if this number were a
# little larger, would the result go up or down, and how fast?* The answer is a derivative. This
# lesson shows how a program finds it. You need Python and school algebra.

# %%
import numpy as np

from stepgrad import Lesson, Value, draw, explain, paths, symbolic

lesson = Lesson("01")

# %% [markdown]
# ## A derivative is a slope
#
# Nudge x by a small h, see how far f(x) moves, and divide by h. As h shrinks, the ratio settles on
# one number: the derivative of f at x, written df/dx. It is the slope of the line that just
# touches the curve.


# %%
def f(x):
    return x**2 - 3 * x


for h in (1, 0.1, 0.001, 0.00001):
    slope = (f(4 + h) - f(4)) / h
    print(f"nudge x = 4 by {h:<7} and the slope is {slope:.5f}")

xs = np.linspace(0, 6)
ax = lesson.axes("x", "f(x)")
ax.plot(xs, f(xs), label="f(x) = x² − 3x")
ax.plot(xs[15:], f(4) + slope * (xs[15:] - 4), "--", label=f"slope {slope:.0f} at x = 4")
ax.plot(4, f(4), "ko")
lesson.show(ax, "slope")

# %% [markdown]
# ## A Value remembers where it came from
#
# Nudging is approximate, and a million inputs would need a million runs. A `Value` does better. It
# holds a number in `.data`, and records each operation that it takes part in. `backward()` reads
# that record in reverse, and leaves the exact derivative in `.grad`, short for *gradient*.

# %%
point = Value(4, "x")
f(point).backward()
print("backward() gives df/dx =", point.grad)

# %% [markdown]
# ## The chain rule: along a path, multiply
#
# If y moves 3 times as fast as v, and v moves 2 times as fast as w, then y moves 6 times as fast as
# w. So each operation needs to know only its own *local derivative*:
#
# | operation | local derivatives |
# |---|---|
# | a + b | 1 for a, and 1 for b |
# | a × b | b for a, and a for b |
# | a² | 2a |
# | tanh(a), which squashes a to between −1 and 1 | 1 − tanh(a)² |
#
# Read the picture from left to right for the values, in blue. Then go back from the right for the
# gradients, in orange: each is the gradient on its right times the tag on the line between them.

# %%
w, x, b = Value(-3, "w"), Value(2, "x"), Value(6.5, "b")
y = (w * x + b).tanh()
y.label = "y"
lesson.show(draw(y), "graph")

by_hand = (1 - y.data**2) * 1 * x.data  # through tanh, then +, then ×
y.backward()
print(f"dy/dw by hand {by_hand:.6f}, by backward() {w.grad:.6f}")

# %% [markdown]
# Step through the same calculation, and try to predict each number before it appears. From a
# terminal, open the HTML file in a browser.

# %%
lesson.show(explain(y), "walkthrough")

# %% [markdown]
# ## Where paths meet, add
#
# A rectangle has the sides s + 1 and 2s. Nudging s stretches *both* sides, and each adds its own
# strip of area. The two effects happen at once, so the derivative is their sum. Whenever a Value is
# used twice, its gradient has one contribution from each use.

# %%
s = Value(3, "s")
width, height = s + 1, 2 * s
area = width * height
width.label, height.label, area.label = "width", "height", "area"
lesson.show(draw(area), "two_paths")
print(paths(area, s))

nudged = ((3.000001 + 1) * (2 * 3.000001) - area.data) / 0.000001
print(f"nudging s agrees: {nudged:.4f}")
print("as a formula, for any s:", *symbolic(area, s))

# %% [markdown]
# That is all of backpropagation: **multiply along each path, and add the paths.** Because
# `backward()` adds to `.grad`, a second call doubles it. Training loops must reset it to zero.
#
# ## Exercise
#
# Let L = (pq + p)² with p = 3 and q = −2. Work out dL/dp and dL/dq on paper. Start by sketching
# the graph, and put your two numbers in place of the dots.

# %%
dL_dp = ...
dL_dq = ...

# %%
p, q = Value(3, "p"), Value(-2, "q")
square = (p * q + p) ** 2
square.label = "L"
lesson.check({"dL/dp": dL_dp, "dL/dq": dL_dq}, square, "p reaches L along two paths.")
