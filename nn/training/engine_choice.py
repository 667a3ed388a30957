"""Which engine does a job. The choice never depends on timing, so a seed gives one result."""

import sys
from collections.abc import Callable
from math import inf
from typing import TypeVar

from stepgrad.nn.module import Module
from stepgrad.nn.training.rows import Rows, is_ragged

ENGINES = ("auto", "eager", "compiled")
Job = TypeVar("Job")
Build = Callable[[float], Job]

# The eager engine does this much in about the time that loading LLVM and compiling take.
WORTH_COMPILING = 250_000
OVERHEAD = 30  # what a sample costs beyond its parameters, counted in parameters
TRACING = 10  # eager passes that tracing and planning a graph are worth


def check_model_and_engine(model: object, engine: str) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"the model must be an nn.Module, not {type(model).__name__}")
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")


def compiled_or_none(
    engine: str, model: Module, inputs: Rows, passes: float, batch_size: int, build: Build[Job]
) -> Job | None:
    """None means that the eager engine is to do the job.

    `build` loads the compiler. It is told how many traces of one sample are worth making.
    """
    steps = inputs.shape[1] if inputs.ndim > 2 and not is_ragged(inputs) else 1
    samples, traced = passes * len(inputs), batch_size if model.couples_samples else 1
    work = (len(model.parameters()) + OVERHEAD) * steps * samples
    most_traces = samples / TRACING if engine == "auto" else inf
    if engine == "eager" or (engine == "auto" and (work < WORTH_COMPILING or traced > most_traces)):
        return None
    try:
        return build(most_traces)
    except Exception as error:  # if the model is at fault, the eager engine will meet that too
        if engine == "compiled":
            raise
        notice = f"stepgrad: running eagerly, which is slower, as compiling failed: {error}"
        print(notice.partition("\n")[0], file=sys.stderr)
        return None
