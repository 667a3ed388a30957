"""The rule checker's record: mistakes caught, right rules passed, and seconds for each.

`python benchmarks/checking.py 5` runs five seeds in place of one.
"""

import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

from stepgrad.autograd.checking import GradientMismatch, Inconclusive, check_rule
from stepgrad.autograd.machinery.base import BUILT_IN

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from example_rules import RIGHT, planted, right_rule


def outcome(rule, seed):
    start = time.perf_counter()
    try:
        verdict = check_rule(rule, seed) and "passed"
    except GradientMismatch as error:
        verdict = "inconclusive" if isinstance(error, Inconclusive) else "caught"
    return verdict, time.perf_counter() - start


def main(seeds):
    groups = defaultdict(list)
    groups["right: built in"] = list(BUILT_IN.values())
    groups["right: others"] = [right_rule(name) for name in RIGHT]
    for rule in BUILT_IN.values():
        for kind, spoiled in planted(rule):
            groups[f"planted: {kind}"].append(spoiled)
    print("| rules | count | checks | passed | caught | inconclusive | median | slowest |")
    print("|---|---|---|---|---|---|---|---|")
    for title, rules in groups.items():
        verdicts, times = zip(*[outcome(r, s) for r in rules for s in range(seeds)], strict=True)
        counts = " | ".join(str(verdicts.count(v)) for v in ("passed", "caught", "inconclusive"))
        spent = f"{statistics.median(times):.2f} s | {max(times):.2f} s"
        print(f"| {title} | {len(rules)} | {len(verdicts)} | {counts} | {spent} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
