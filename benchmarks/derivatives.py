"""`jvp` and `hessian` beside PyTorch, on the same scalar functions."""

import random
import timeit
from functools import partial
from itertools import pairwise

import torch

from stepgrad import Value, grad, hessian, jvp


def rosenbrock(x):
    """Each input meets only its neighbours, so the Hessian is sparse."""
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(len(x) - 1))


def recurrence(x):
    """Each input affects all that follows, so the Hessian is dense."""
    state = x[0].sin()
    for a in x[1:]:
        state = (state * a + 0.5).tanh() + (a.exp() + state * state).log()
    return state


def log_sum_exp(x):
    """Few operations for its many second derivatives."""
    return sum(a.exp() for a in x).log()


def waves(x):
    """Most of its operations are curved."""
    return sum((a - 0.3) ** 4 + (a * b).sin() / (2 + b * b) for a, b in pairwise(x))


def seconds(run):
    once = timeit.timeit(run, number=1)
    number = max(1, int(0.05 / once))
    return min(timeit.repeat(run, "import gc; gc.enable()", number=number, repeat=3)) / number


def gradient(f, x):
    inputs = [Value(a) for a in x]
    return grad(f(inputs), inputs)


def contenders(f, x, v):
    """For each task: stepgrad's call, then each of the ways that PyTorch offers."""
    point, direction = (torch.tensor(a, dtype=torch.float64) for a in (x, v))
    functional = torch.autograd.functional

    def g(tensor):
        return f(tensor.unbind())

    def with_duals():
        with torch.autograd.forward_ad.dual_level():
            out = g(torch.autograd.forward_ad.make_dual(point, direction))
            return torch.autograd.forward_ad.unpack_dual(out).tangent

    yield (
        "jvp",
        lambda: jvp(f, x, v)[1],
        with_duals,
        lambda: torch.func.jvp(g, (point,), (direction,))[1],
        lambda: functional.jvp(g, point, direction)[1],
    )
    yield (
        "hessian",
        lambda: hessian(f, x),
        lambda: functional.hessian(g, point, vectorize=True),
        lambda: torch.func.hessian(g)(point),
        *([lambda: functional.hessian(g, point)] if len(x) <= 20 else []),  # n times slower
    )


def main():
    torch.set_num_threads(1)
    print("| function | inputs | task | stepgrad | in gradients | PyTorch's best | speed-up |")
    print("|---|---|---|---|---|---|---|")
    for f in (rosenbrock, recurrence, log_sum_exp, waves):
        for n in (2, 20, 200):
            rng = random.Random(n)
            x, v = ([rng.uniform(-1, 1) for _ in range(n)] for _ in "xv")
            one_gradient = seconds(partial(gradient, f, x))
            for task, ours, *peers in contenders(f, x, v):
                answer = torch.tensor(ours(), dtype=torch.float64)
                torch.testing.assert_close(answer, peers[0]())
                mine, theirs = seconds(ours), min(map(seconds, peers))
                print(
                    f"| {f.__name__} | {n} | {task} | {mine * 1e3:.3f} ms "
                    f"| {mine / one_gradient:.1f} | {theirs * 1e3:.3f} ms | {theirs / mine:.1f}x |"
                )


if __name__ == "__main__":
    main()
