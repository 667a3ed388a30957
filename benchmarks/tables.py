"""`stepgrad train` beside scikit-learn's MLP on the same splits, and the time that commands take.

python benchmarks/tables.py [splits]
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")  # each split has a process of its own

import numpy as np
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stepgrad.cli import main as stepgrad
from stepgrad.nn.datasets import split_rows

TABLES = ("iris", "wine", "breast_cancer", "diabetes")

# What a user would type to do the same with pandas and scikit-learn.
PEER_TRAIN = """
import sys, joblib, pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
X = pd.read_csv(sys.argv[1]); y = X.pop("y")
X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
model = make_pipeline(StandardScaler(), MLPClassifier(random_state=0)).fit(X, y)
print(model.score(X_test, y_test)); joblib.dump(model, sys.argv[2])
"""
PEER_PREDICT = """
import sys, joblib, pandas as pd
X = pd.read_csv(sys.argv[1]).drop(columns="y")
pd.Series(joblib.load(sys.argv[2]).predict(X)).to_csv(sys.stdout, index=False)
"""


def load(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def write(path, X, y):
    header = ",".join([*(f"x{i}" for i in range(X.shape[1])), "y"])
    np.savetxt(path, np.column_stack([X, y]), "%.10g", ",", header=header, comments="")


def scores(path, seed):
    """stepgrad, scikit-learn as it comes, scikit-learn run to a stop, and the baseline."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        stepgrad(["train", str(path), "--target", "y", "--seed", str(seed), "--json"])
    report = json.loads(printed.getvalue())
    classes = report["task"] == "classification"
    X, y = load(path.stem)
    train, test = split_rows(y, 0.2, stratify=classes, seed=seed)

    def peer(**options):
        network = (MLPClassifier if classes else MLPRegressor)(random_state=seed, **options)
        model = make_pipeline(StandardScaler(), network)
        if not classes:
            model = TransformedTargetRegressor(model, transformer=StandardScaler())
        with warnings.catch_warnings(action="ignore"):
            predicted = model.fit(X[train], y[train]).predict(X[test])
        return (
            np.mean(predicted == y[test]) if classes else np.mean((predicted - y[test]) ** 2) ** 0.5
        )

    measure = "accuracy" if classes else "rmse"
    stopped = peer(max_iter=1000, early_stopping=not classes)
    return report[f"test_{measure}"], peer(), stopped, report[f"baseline_{measure}"]


def seconds(*command):
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    return f"{time.perf_counter() - start:.2f} s"


def accuracy_table(folder, splits):
    print(f"Test accuracy, or RMSE for diabetes: the mean of {splits} splits. scikit-learn gets")
    print("scaled inputs and targets; its second column adds max_iter=1000 and, for diabetes,")
    print("early stopping.\n")
    print("| Table | stepgrad | scikit-learn | scikit-learn, run to a stop | Baseline |")
    print("|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for name in TABLES:
            path = folder / f"{name}.csv"
            means = np.mean(list(pool.map(scores, [path] * splits, range(splits))), axis=0)
            form = ".1f" if name == "diabetes" else ".1%"
            print(f"| {name} | {' | '.join(format(mean, form) for mean in means)} |", flush=True)


def timing_table(folder):
    X, y = datasets.make_classification(10_000, 20, n_informative=8, random_state=0)
    write(folder / "10,000 rows.csv", X, y)
    ours, theirs = folder / "model.json", folder / "model.joblib"
    print("\n| Whole command | stepgrad | pandas and scikit-learn |\n|---|--:|--:|")
    for name in ("iris", "breast_cancer", "10,000 rows"):
        path = folder / f"{name}.csv"
        train = seconds("-m", "stepgrad", "train", path, "--target", "y", "-o", ours)
        print(f"| train, {name} | {train} | {seconds('-c', PEER_TRAIN, path, theirs)} |")
        predict = seconds("-m", "stepgrad", "predict", ours, path)
        print(f"| predict, {name} | {predict} | {seconds('-c', PEER_PREDICT, path, theirs)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for table in TABLES:
            write(Path(scratch, f"{table}.csv"), *load(table))
        accuracy_table(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 10)
        timing_table(Path(scratch))
