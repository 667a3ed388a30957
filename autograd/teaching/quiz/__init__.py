"""The page's quiz as plain data. All judging is done here; `viewer/quiz.js` asks and looks up.

asking   which equations are asked, what is on show meanwhile, and the ranges of each blank
choices  questions on the rule: the right formula among those of the known mistakes
"""

from stepgrad.autograd.teaching.quiz.asking import quiz_data

__all__ = ["quiz_data"]
