"""Backpropagation, step by step.

    Value -> Snapshot -> Steps, by operation, neuron or layer -> text, HTML, slides, Markdown, LaTeX

A step holds its mathematics as a tree (`notation`) and its words from `words.toml`, so each form of
output is only a way to print the same list.
"""

from stepgrad.autograd.machinery.streams import print_in_utf8
from stepgrad.autograd.teaching.export.sheet import Sheet
from stepgrad.autograd.teaching.steps.chains import Path, Paths, paths
from stepgrad.autograd.teaching.steps.step import Step
from stepgrad.autograd.teaching.walkthrough import Walkthrough, explain

print_in_utf8()  # now and not at the first ∂, so that a script's output has one encoding

__all__ = ["Path", "Paths", "Sheet", "Step", "Walkthrough", "explain", "paths"]
