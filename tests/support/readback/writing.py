"""How the readers write down what they see, for `arithmetic`."""

import re

from readback.arithmetic import WrongMathematics


def fraction(above, below):
    if re.fullmatch(r"∂[^∂]+∂[^∂]+", above + below) and below.startswith("∂"):
        return f"{above}/{below}"  # a derivative is one symbol
    return f"(({above})/({below}))"


def superscript(text):
    if text[-1] in "Tᵀ":
        return text[:-1] + "ᵀ"
    return text if re.fullmatch(r"(\[\w+\])?(⟨\d+⟩)?", text) else f"^({text})"  # [2] is a layer


def matrix(rows, shape):
    is_stack = all("⟨" in cells[0] for cells in rows)  # of whole columns, each by its name
    if not is_stack and shape.strip() != f"{len(rows)}×{len(rows[0])}":
        raise WrongMathematics(f"{rows} is marked {shape}")
    return "⟦" + "; ".join(", ".join(cells) for cells in rows) + "⟧"


def whole_equations(lines):
    """A line that begins with a sign goes on from the one before."""
    equations = []
    for line in filter(None, map(str.strip, lines)):
        if line[0] in "=+×·⊙":
            equations[-1] += f" {line}"
        else:
            equations.append(line)
    return equations
