import random

import pytest

from stepgrad import Value
from stepgrad.autograd.graph.paths import Routes, product
from stepgrad.autograd.graph.snapshot import Snapshot


@pytest.mark.parametrize("seed", range(30))
def test_the_paths_add_up_to_the_gradient_whichever_nodes_are_kept(seed):
    rng, values = random.Random(seed), [x := Value(0.7), Value(-0.4)]
    for _ in range(7):
        a, b = rng.choices(values, k=2)
        values.append(rng.choice([a * b, a + b + x + 1, (a - b).relu(), a.sin()]))
    output = values[-1] * values[-2] + x
    output.backward()
    snapshot = Snapshot(output, fold=bool(seed % 2))
    routes = Routes(snapshot, snapshot.node_of[x])
    routes.keep_only({node for node in snapshot.nodes if rng.random() < 0.4})
    products = list(map(product, routes.search()))
    sizes = list(map(abs, products))
    assert len(products) == routes.count
    assert sum(products) == pytest.approx(x.grad)
    assert sizes == pytest.approx(sorted(sizes, reverse=True))
