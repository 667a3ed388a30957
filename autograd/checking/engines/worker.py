"""The process that checks one submission: `python -m ...worker FOLDER`.

It reads `job.json` there and writes `result.json`, with the pictures beside it. The folder above
is shared by the whole class's checks.
"""

import faulthandler
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from stepgrad.autograd.checking.engines.engine_check import check_engine
from stepgrad.autograd.checking.engines.loading import NoEngine, load
from stepgrad.autograd.checking.engines.results import EngineMismatch, EngineReport
from stepgrad.autograd.checking.engines.shared_nodes import shared_folder
from stepgrad.autograd.checking.mismatch import Inconclusive

MAX_MEMORY = 2**31  # a loop that never ends often fills a list as it goes
FIELDS = ("kind", "method", "mistake", "program", "quantity", "expected", "got", "sometimes")


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    shared_folder.set(folder.parent)
    os.chdir(folder / "work")  # what the submission writes is thrown away
    sys.dont_write_bytecode = True
    with (folder / "stack.txt").open("w") as stack:
        faulthandler.dump_traceback_later(job["timeout"], file=stack, exit=True)
        result = _result(job, folder)
        faulthandler.cancel_dump_traceback_later()
    (folder / "result.json").write_text(json.dumps(result))
    os._exit(0)  # without waiting for the submission's threads


def _result(job: dict[str, Any], folder: Path) -> dict[str, Any]:
    notes: list[str] = []
    outcome: EngineReport | EngineMismatch
    try:
        cls, notes = load(Path(job["path"]), job["name"])
        outcome = check_engine(cls, seed=job["seed"])
    except EngineMismatch as error:
        outcome = error
    except (NoEngine, Inconclusive) as error:
        return {"verdict": "no engine", "message": str(error)}
    except Exception as error:
        kind = "" if type(error) in (ValueError, TypeError) else f"{type(error).__name__}: "
        return {"verdict": "error", "message": f"{kind}{error}", "notes": notes}
    for number, finding in enumerate(outcome.findings if job["plots"] else (), 1):
        finding.picture.save(folder / f"{number}.png")
    findings = [
        {name: getattr(x, name) for name in FIELDS} | {"text": str(x)} for x in outcome.findings
    ]
    return {
        "verdict": "wrong" if findings else "ok",
        "class": cls.__name__,
        "operations": outcome.operations,
        "findings": json.loads(json.dumps(findings), parse_constant=str),  # JSON has no NaN
        "notes": [*notes, *outcome.notes],
    }


if __name__ == "__main__":
    main(Path(sys.argv[1]))
