"""Backpropagation, step by step.

    Value -> Snapshot -> Steps -> an outline -> text, HTML, slides, Markdown, LaTeX

Steps go by operation, neuron or layer. A step holds its mathematics as a tree (`notation`), and
`export/outline.py` numbers and groups the steps, so each form is only a way to print the same list.
"""

from stepgrad.autograd.machinery.streams import print_in_utf8
from stepgrad.autograd.teaching.export.sheet import Sheet
from stepgrad.autograd.teaching.steps.chains import Path, Paths, paths
from stepgrad.autograd.teaching.steps.step import Step
from stepgrad.autograd.teaching.walkthrough import Walkthrough, explain

print_in_utf8()  # now and not at the first ∂, so that a script's output has one encoding

__all__ = ["Path", "Paths", "Sheet", "Step", "Walkthrough", "explain", "paths"]
