import numpy as np
import pytest

from stepgrad.nn import datasets

GENERATORS = [datasets.xor, datasets.moons, datasets.circles, datasets.spirals, datasets.sine]


@pytest.mark.parametrize("generate", GENERATORS)
def test_the_seed_decides_the_noise(generate):
    first, again, other = (np.column_stack(generate(7, 0.1, seed)) for seed in (1, 1, 2))
    assert len(first) == 7
    assert (first == again).all()
    assert (first != other).any()
    with pytest.raises(ValueError, match="at least one sample"):
        generate(0)


def test_xor_is_the_truth_table():
    X, y = datasets.xor()
    assert X.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert y.tolist() == [0, 1, 1, 0]


def test_without_noise_the_points_lie_on_their_curves():
    X, y = datasets.moons(noise=0)
    assert np.hypot(*(X - np.outer(y, [1, 0.5])).T) == pytest.approx(1)
    X, y = datasets.circles(noise=0)
    assert np.hypot(*X.T) == pytest.approx(1 - y / 2)
    X, y = datasets.spirals(noise=0)
    assert X[y == 0] == pytest.approx(-X[y == 1])
    X, y = datasets.sine(noise=0)
    assert y == pytest.approx(np.sin(X[:, 0]))


def test_spirals_share_the_samples_among_the_classes():
    assert np.bincount(datasets.spirals(90, classes=3)[1]).tolist() == [30, 30, 30]


def test_a_split_keeps_every_row_once_and_with_its_target():
    X_train, X_test, y_train, y_test = datasets.train_test_split(
        [[i] for i in range(50)], range(0, 100, 2)
    )
    assert len(X_test) == 10
    assert sorted([*X_train[:, 0], *X_test[:, 0]]) == list(range(50))
    assert (y_train == 2 * X_train[:, 0]).all()
    assert (y_test == 2 * X_test[:, 0]).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_stratified_split_keeps_shares_and_trains_on_every_class(seed):
    y = ["a"] * 80 + ["b"] * 20 + ["rare"]
    *_, y_train, y_test = datasets.train_test_split(y, y, stratify=True, seed=seed)
    assert sorted(y_test) == ["a"] * 16 + ["b"] * 4
    assert "rare" in y_train


def test_a_split_that_cannot_be_made_is_refused():
    with pytest.raises(ValueError, match="3 rows, but y has 2"):
        datasets.train_test_split([1, 2, 3], [1, 2])
    with pytest.raises(ValueError, match="between 0 and 1"):
        datasets.train_test_split([1, 2], [1, 2], 20)
    with pytest.raises(ValueError, match="too few rows"):
        datasets.train_test_split([1], [1])
