"""CPU time and peak memory of slides, as the number of operations grows. Unix only."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stepgrad import Value, explain


def chain(operations):
    x = Value(0.5, "x")
    for _ in range(operations):
        x = x.sin()
    return x


def neurons(operations):
    """They share one weight, whose edges pass the whole graph."""
    w, x = Value(0.9, "w"), Value(0.5, "x")
    for _ in range(operations // 3):
        x = (w * x + 0.1).tanh()
    return x


def measure(shape, operations, ending):
    walk = explain(globals()[shape](int(operations)))
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()  # loading matplotlib counts
        [file] = walk.save(Path(folder) / f"walk.{ending}")
        seconds, size = time.process_time() - start, file.stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    cells = shape, operations, ending, len(walk.steps), f"{seconds:.1f}", round(megabytes)
    print("| " + " | ".join(map(str, (*cells, size // 1000))) + " |")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*sys.argv[1:])
    else:
        print(
            "| Graph | Operations | Format | Steps | CPU, s | Peak MB | kB |\n|" + "---|" * 7,
            flush=True,
        )
        cases = [(shape, n, "pdf") for shape in ("chain", "neurons") for n in ("10", "50", "100")]
        for case in [*cases, ("chain", "100", "gif")]:  # each in a new process
            subprocess.run([sys.executable, __file__, *case], check=True)
