import pytest

pytest.importorskip("llvmlite")

from stepgrad.autograd.compiler.evaluate import Evaluator


@pytest.fixture
def machine_code_only(monkeypatch):
    """Without this, a broken kernel could hide behind the eager engine's second try."""

    def fail(self, point):
        raise AssertionError(f"machine code gave up at {point}")

    monkeypatch.setattr(Evaluator, "_eagerly", fail)
