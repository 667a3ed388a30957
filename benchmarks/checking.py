"""The rule checker's record: mistakes caught, right rules passed, and seconds for each.

`python benchmarks/checking.py 5` runs five seeds in place of one. The second table is for rules
and layers that were written after the checkers; add `-v` to see each one that is not named.
"""

import statistics
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import fresh_layers
import fresh_rules

from stepgrad import check_backward, define_op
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


def of_rule(seed, forward, partials, domain=None):
    return check_rule(define_op("f", forward, partials, domain=domain), seed)


def of_layer(seed, forward, backward, arrays):
    return check_backward(forward, backward, *arrays, seed=seed)


def fresh(seeds, verbose):
    def said(check, *case):
        try:
            return check(*case) and "passed"
        except GradientMismatch as error:
            return getattr(error, "mistake", "inconclusive")

    print("\n| fresh set | right | passed | wrong | caught | named | no name | another name |")
    print("|---|---|---|---|---|---|---|---|")
    for title, cases, check in ("rules", fresh_rules, of_rule), ("layers", fresh_layers, of_layer):
        tally = Counter()
        for seed in range(seeds):
            for i, case in enumerate([*cases.RIGHT, *cases.WRONG]):
                is_right = i < len(cases.RIGHT)
                found = said(check, seed, *(case if is_right else case[:-1]))
                if is_right:
                    kind = "passed" if found == "passed" else "false alarm"
                elif found in ("passed", "inconclusive"):
                    kind = "missed"
                elif any(words in found for words in case[-1].split("|")):
                    kind = "named"
                else:
                    kind = "no name" if found.startswith("none of") else "another name"
                tally[kind] += 1
                if verbose and kind not in ("passed", "named"):
                    print(f"{title} {i}, seed {seed}: {kind}: {found}")
        right, wrong = len(cases.RIGHT) * seeds, len(cases.WRONG) * seeds
        row = [title, right, tally["passed"], wrong, wrong - tally["missed"]]
        row += [tally[kind] for kind in ("named", "no name", "another name")]
        print(f"| {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    count = next((int(word) for word in sys.argv[1:] if word.isdigit()), 1)
    main(count)
    fresh(count, "-v" in sys.argv)
