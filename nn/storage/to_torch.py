"""`to_torch`: the way out, for models that have outgrown scalars. PyTorch is optional."""

from importlib.util import find_spec
from typing import Any

from stepgrad.nn.module import Module


def to_torch(model: Module) -> Any:
    """An equal `torch.nn.Module` in float64, with its own copy of the numbers.

    It takes a batch: a tensor with a sample at each first index.
    """
    if find_spec("torch") is None:
        raise ImportError("to_torch needs PyTorch: pip install torch")
    from stepgrad.nn.storage.torch_layers import Converter

    return Converter().convert(model)
