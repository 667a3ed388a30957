"""The engine checker's record: right engines passed, planted bugs caught and named, and CPU time.

`python benchmarks/engines.py 5` runs five seeds in place of one.
"""

import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

from stepgrad import GradientMismatch, check_engine

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from example_engines import PLANTED, RIGHT, build, edited


def outcome(source, seed, expected):
    """Whether it fails, whether its one finding is the expected one, and the seconds taken."""
    start = time.process_time()
    try:
        findings = check_engine(build(source), seed=seed).findings
    except GradientMismatch as error:
        findings = error.findings
    spent = time.process_time() - start
    named = bool(expected) and [(x.kind, x.method) for x in findings] == [expected[:2]]
    named = named and expected[2] in findings[0].mistake
    if bool(findings) != bool(expected) or named != bool(expected):
        print(expected, [(x.kind, x.method, x.mistake) for x in findings], file=sys.stderr)
    return bool(findings), named, spent


def main(seeds):
    groups = defaultdict(list, right=[(source, ()) for source in RIGHT.values()])
    for kind, method, words, *edit in PLANTED:
        groups[f"planted: {kind}"].append((edited(*edit), (kind, method, words)))
    print("| engines | count | checks | failed | named | median | slowest |")
    print("|---|---|---|---|---|---|---|")
    for title, engines in groups.items():
        outcomes = [outcome(x, seed, bug) for x, bug in engines for seed in range(seeds)]
        failed, named, times = zip(*outcomes, strict=True)
        counts = f"{len(engines)} | {len(outcomes)} | {sum(failed)} | {sum(named)}"
        print(f"| {title} | {counts} | {statistics.median(times):.2f} s | {max(times):.2f} s |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
