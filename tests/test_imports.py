"""import-linter holds the direction between packages; this rules out circles within them."""

import graphlib

import pytest


def test_no_import_goes_in_a_circle(monkeypatch, request):
    grimp = pytest.importorskip("grimp")
    monkeypatch.syspath_prepend(request.config.rootpath / "src")
    graph = grimp.build_graph("stepgrad", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # raises, naming a circle
    assert order.index("stepgrad.autograd.value") < order.index("stepgrad.nn.mlp")
