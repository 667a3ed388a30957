"""`stepgrad explain --lr`: gradient descent on a typed formula."""

import argparse
import re

from stepgrad.autograd.reading.building import Formula, parse
from stepgrad.autograd.teaching.training import Training
from stepgrad.nn.optimizers import SGD
from stepgrad.nn.training.explaining import explain_training


def trained(arguments: argparse.Namespace, formula: Formula, detail: str | None) -> Training:
    learned = list(formula.variables.values())
    if arguments.update is not None:
        names = re.findall(r"[^\s,;，；]+", " ".join(arguments.update))
        for name in names:
            if formula.find(name) not in learned:
                raise ValueError(
                    f"--update takes variables that have a gradient, and {name} is none"
                )
        learned = list(map(formula.find, names))
    if not learned:
        raise ValueError("there is no variable to update")
    leaves = {x.label: x for x in formula.named.values() if not x.rule}  # the data too
    return explain_training(
        lambda: parse(arguments.formula, arguments.variables, leaves).output,
        SGD(learned, arguments.lr),
        1 if arguments.steps is None else arguments.steps,
        arguments.lang,
        detail,
    )
