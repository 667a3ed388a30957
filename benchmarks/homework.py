"""How long it takes to set and to mark homework. Its arguments are the sizes of classes."""

import csv
import random
import sys
import tempfile
import time
from pathlib import Path

from stepgrad import mark_homework, nn, set_homework

NETWORK = nn.MLP(2, [2, 2], "sigmoid", "sigmoid")
PROBLEMS = {
    "tanh(w·x + b)·w": ("tanh(w*x + b)*w", {"w": "-2..2", "x": "-3..3", "b": "-1..1"}),
    "a neuron and its loss": (
        "z = w1*x1 + w2*x2 + b; a = sigmoid(z); L = (a - y)^2/2",
        dict.fromkeys(["w1", "x1", "w2", "x2", "b"], "-2..2") | {"y": "0,1"},
    ),
    "a 2-2-2 network": (lambda: nn.half_sse(NETWORK([0.5, 2]), [0, 1]), {NETWORK: "-1..1"}),
}


def write_answers(homework, file):
    """To three digits. Half of the class gets one answer wrong."""
    rng = random.Random(0)
    with file.open("w", newline="", encoding="utf-8") as table:
        writer = csv.writer(table)
        writer.writerow(["id", *homework.questions])
        for student, answers in homework.answers.items():
            numbers = list(answers.values())
            numbers[rng.randrange(len(numbers))] *= rng.choice([1, 1, -1, 1.7])
            writer.writerow([student, *(f"{x:.3g}" for x in numbers)])


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def main(sizes):
    print("| Homework | Students | Set, without PDF | Mark |\n|---|---|---|---|")
    for students in sizes:
        for name, problem in PROBLEMS.items():
            with tempfile.TemporaryDirectory() as folder:
                homework, setting = timed(
                    set_homework, *problem, folder, students=students, pdf=False
                )
                write_answers(homework, answers := Path(folder, "typed.csv"))
                _, marking = timed(mark_homework, folder, answers)
            print(f"| {name} | {students:,} | {setting:.1f} s | {marking:.1f} s |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        _, seconds = timed(set_homework, *PROBLEMS["tanh(w·x + b)·w"], folder, students=60)
    print(f"\nThe first with its PDFs, for 60 students: {seconds:.1f} s")


if __name__ == "__main__":
    main([int(x) for x in sys.argv[1:]] or [300, 3000])
