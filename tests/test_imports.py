"""The shape of the source. import-linter holds the direction of imports between packages."""

import graphlib
from collections import Counter

import pytest


def test_no_import_goes_in_a_circle(monkeypatch, request):
    grimp = pytest.importorskip("grimp")
    monkeypatch.syspath_prepend(request.config.rootpath / "src")
    graph = grimp.build_graph("stepgrad", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # raises, naming a circle
    assert order.index("stepgrad.autograd.value") < order.index("stepgrad.nn.mlp")


def test_no_file_name_has_two_meanings(request):
    folders = [request.config.rootpath / name for name in ("autograd", "nn", "src/stepgrad")]
    names = Counter(file.name for file in {x.resolve() for f in folders for x in f.rglob("*.py")})
    # stepgrad.strategies only passes on checking.strategies.
    assert {name for name, count in names.items() if count > 1} == {"__init__.py", "strategies.py"}
