"""Checks of derivatives against numerical ones."""

from stepgrad.autograd.checking.function_check import check_grad
from stepgrad.autograd.checking.mismatch import GradientMismatch, Inconclusive
from stepgrad.autograd.checking.rule_check import Report, check_rule

__all__ = ["GradientMismatch", "Inconclusive", "Report", "check_grad", "check_rule"]
