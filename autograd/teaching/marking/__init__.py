"""The one marker, behind `walk.mark`, the quiz, homework and `Lesson.check`.

    walk.mark(answers)          a `Report`: verdicts, the first wrong step, the mistake, feedback
    walk.marker                 the `Marker`, made once for each walkthrough
      .questions                each `Question` in working order: key, answer, symbol, picture
      .asked_in(step)           those that the blanks of one step stand for
      .ranges(key, shown=True)  right numbers and each mistake's, with feedback, as plain data
      .lucky(keys)              the mistakes that these numbers would hide
    is_right(typed, expected)   the test of one number that has no walkthrough

`Marker(walk, digits=2)` marks a sheet that asks for other digits than three.

How it works, in reading order:

    cells      the hand calculation as a list of single operations
    working    which cells a graph's passes take, by the rule table
    naming     what they are called
    questions  where the steps ask for them
    spans      all that honest rounding can make of a cell
    mistakes   each misconception, as a change to some cells
    attempt    the work redone from a learner's own numbers, with or without a mistake
    typed      from what was typed to a number
    feedback   what the learner is told
    verdicts   one learner's marks
    marker     all of it, for one walkthrough
"""

from stepgrad.autograd.teaching.marking.feedback import Feedback, Report
from stepgrad.autograd.teaching.marking.marker import Marker, Range, Ranges
from stepgrad.autograd.teaching.marking.questions import Question
from stepgrad.autograd.teaching.marking.typed import is_right

__all__ = ["Feedback", "Marker", "Question", "Range", "Ranges", "Report", "is_right"]
