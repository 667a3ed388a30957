# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 10. Write an operation, and get it wrong
#
# Every operation in stepgrad is one *rule*: how to compute the result, and its local derivatives.
# The backward pass, the pictures and the compiler all read that rule, so yours gets them too.
#
# A wrong derivative raises no error. The program runs, the loss often even falls, and you lose a
# week. So whoever writes a rule must test it, and this lesson shows how.

# %%
import math

from stepgrad import GradientMismatch, Lesson, Value, check_grad, check_rule, define_op, draw

lesson = Lesson("10")
SEED = 0

# %% [markdown]
# ## A rule
#
# Softsign, x / (1 + |x|), is a cheap cousin of tanh. `define_op` takes a name, the forward
# computation, and a function that gets the result and the inputs and returns one derivative for
# each input. The quotient rule gives 1 / (1 + x)², which is (1 − out)². Or does it?


# %%
def forward(x):
    return x / (1 + abs(x))


first_try = define_op("softsign", forward, lambda out, x: ((1 - out) ** 2,), kinks=0)

x = Value(2, "x")
first_try(x).backward()
print(
    f"at 2 the rule gives {x.grad:.6f}, and nudging {(forward(2.000001) - forward(2)) / 1e-6:.6f}"
)

# %% [markdown]
# ## One point proves little
#
# `check_grad` does that comparison with more care, for any function of Values at one point. At
# x = 2 it passes. `check_rule` tries hundreds of points: large, small, negative, awkward. When one
# fails, it looks for the simplest input that still does, and for a pattern in the failures.

# %%
print(check_grad(lambda xs: first_try(xs[0]), [2]))

try:
    check_rule(first_try, seed=SEED)
except GradientMismatch as error:
    mismatch = error
    print(mismatch)
    lesson.show(mismatch.plot(), "mismatch")

# %% [markdown]
# The rule is right for positive x only: we forgot the absolute value. With it, the check passes.

# %%
softsign = define_op("softsign", forward, lambda out, x: ((1 - abs(out)) ** 2,), kinks=0)
report = check_rule(softsign, seed=SEED)
print(report)

w, x = Value(-1.5, "w"), Value(2, "x")
lesson.show(draw(softsign(w * x)), "graph")

# %% [markdown]
# `kinks=0` tells the checker where the formula changes from one piece to another. A nudge across
# such a corner can mislead, so the checker needs to know of it.
#
# ## Two inputs
#
# The length of the vector (a, b) has the derivatives a / length and b / length. The result is at
# hand as `out`, so use it. Here are three ways to get that wrong, and what the checker makes of
# each. The last is off by only a tenth of a percent.

# %%
slips = {
    "swapped": lambda out, a, b: (b / out, a / out),
    "stray minus": lambda out, a, b: (a / out, -b / out),
    "nearly right": lambda out, a, b: (1.001 * a / out, b / out),
}
caught = {}
for name, partials in slips.items():
    try:
        check_rule(define_op("length", math.hypot, partials), seed=SEED)
    except GradientMismatch as error:
        caught[name] = error.mistake
        print(f"{name}: {error.mistake}")

length = define_op("length", math.hypot, lambda out, a, b: (a / out, b / out))
print(check_rule(length, seed=SEED))

# %% [markdown]
# `GradientMismatch` is an `AssertionError`, so the one line `check_rule(my_op)` is a whole test
# for pytest. From a terminal, `stepgrad check my_rules.py` checks every operation in a file.
#
# ## Exercise
#
# The bell curve is exp(−x²/2). Write its derivative, using `out` if you can. Then break it on
# purpose, and read what the checker says.


# %%
def bell_partials(out, x):
    raise NotImplementedError  # return (the derivative,)


# %%
def passes_the_checker(partials):
    partials(1.0, 0.0)
    check_rule(define_op("bell", lambda x: math.exp(-x * x / 2), partials))


lesson.check(bell_partials, passes_the_checker, "Chain rule: exp(u) has the derivative exp(u) u′.")
