"""Set homework with other numbers for each student, and mark it.

ranges, roster     what the teacher gives
problem            from numbers to a graph, and the blanks to ask
variants           the search for numbers that are distinct and fair
sheets             a student's sheet, on paper and as a page to fill in
assignment, graphs what is stored
setting            `set_homework`
handed_in          what students give back
grading            `mark_homework`, which leaves each verdict to the walkthrough's marker
reports, chart     the grade table, each student's feedback and the class's chart
"""

from stepgrad.homework.grading import mark_homework
from stepgrad.homework.setting import set_homework

__all__ = ["mark_homework", "set_homework"]
