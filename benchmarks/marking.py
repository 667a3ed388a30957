"""How well and how fast the marker marks simulated students: `python benchmarks/marking.py [N]`."""

import sys
import time
from collections import Counter, defaultdict
from random import Random

from students import HABITS, Formula, Network, Student

VISIBLE = 0.05  # a mistake counts if the first answer that it changes moves by this share


def solved(problem, student):
    try:
        return problem.solve(student)
    except (ValueError, ArithmeticError):  # such as the logarithm of a negative number
        return None


def exact(problem):
    student = Student("calculator", 0)
    student.write = lambda key, x: student.written.setdefault(key, x)
    return problem.solve(student), student.chances


def handed_in(problem, keys, random):
    some = [key for key in keys if random.random() < 0.5 or key == problem.final]
    return {"all steps": keys, "half of them": some, "one final answer": [problem.final]}


def trial(problem, random, tally, log=lambda *_: None):
    key, chances = exact(problem)
    for habit in HABITS:
        work = solved(problem, Student(habit, random.randrange(10**6), key=key))
        for extent, keys in handed_in(problem, list(work), random).items() if work else ():
            report = problem.walk.mark({x: work[x] for x in keys})
            is_accepted = set(report.verdicts.values()) == {"right"}
            tally[extent].update(honest=1, accepted=is_accepted)
            if not is_accepted:
                log("refused", problem, habit, extent, report, work, key)
    names = sorted({name for name, _ in chances})
    for name in random.sample(names, min(3, len(names))):
        slip = random.choice([x for x in chances if x[0] == name])
        habit, seed = random.choice(HABITS[:4]), random.randrange(10**6)
        work, clean = (solved(problem, Student(habit, seed, x)) for x in (slip, None))
        unrounded = Student("calculator", 0, slip)
        unrounded.write = lambda key, x, to=unrounded.written: to.setdefault(key, x)
        if not (work and clean and (effect := solved(problem, unrounded))):
            continue
        for extent, keys in handed_in(problem, list(work), random).items():
            changed = [x for x in keys if abs(effect[x] - key[x]) > 1e-9 * (1 + abs(key[x]))]
            if not changed:
                continue
            first = changed[0]
            if abs(work[first] - clean[first]) <= VISIBLE * abs(clean[first]):
                tally[extent].update(slight=1)
                continue
            report = problem.walk.mark({x: work[x] for x in keys})
            # By name, a student's order within one gate need not be the walkthrough's.
            places = changed if problem.way == "named" and "/" in first else [first]
            found = {
                "located": report.first_wrong in places,
                "named": name in report.mistakes,
                "alone": report.mistake == name,
                "misnamed": bool(report.mistakes) and name not in report.mistakes,
                "passed": report.first_wrong is None,
            }
            tally[extent].update(found, planted=1)
            if not (found["located"] and found["alone"]):
                log(found, problem, habit, extent, report, work, key, slip, first)
    # A number that no mistake has made
    number = key[problem.final] * random.choice([-1, 1]) * 10 ** random.uniform(-1, 1)
    report = problem.walk.mark({problem.final: f"{number:.3g}"})
    tally["one final answer"].update(stray=1, guessed=bool(report.mistakes))


def measured(kind, count, seed=0, **options):
    random, tally = Random(seed), defaultdict(Counter)
    for _ in range(count):
        trial(kind(random), random, tally, **options)
    return tally


def class_time(own_numbers):
    """CPU seconds to mark 300 students' answers to a formula of 20 operations, with feedback."""
    random = Random(1)
    problems = [Formula(Random(5), 20, "op") for _ in range(300 if own_numbers else 1)]
    chances, sheets = exact(problems[0])[1], []
    while len(sheets) < 300:
        student = Student(random.choice(HABITS[:4]), len(sheets), random.choice(chances))
        if work := solved(problems[0], student):
            sheets.append({key: str(x) for key, x in work.items()})
    started = time.process_time()
    for at, answers in enumerate(sheets):
        str(problems[at % len(problems)].walk.mark(answers))
    return time.process_time() - started


def main(count):
    print(
        "| Problem | Handed in | Honest | Accepted | Planted | Located | Named | Alone | Misnamed |"
    )
    print("|---|---|" + "--:|" * 7)
    notes = []
    for kind, share in (Formula, 1), (Network, 4):
        for extent, n in measured(kind, count // share).items():
            rates = (
                f"{n[x] / n['planted']:.1%}" for x in ("located", "named", "alone", "misnamed")
            )
            cells = [kind.__name__.lower() + "s", extent, n["honest"]]
            cells += [f"{n['accepted'] / n['honest']:.2%}", n["planted"], *rates]
            print("|", " | ".join(map(str, cells)), "|")
            notes.append(f"{cells[0]}, {extent}: {n['passed']} passed, {n['slight']} too slight")
        notes.append(f"{cells[0]}: {n['guessed']} of {n['stray']} stray numbers were given a name")
    print(*notes, sep="\n")
    print(f"300 students, one walkthrough: {class_time(False):.2f} s")
    print(f"300 students, a walkthrough each: {class_time(True):.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 480)
