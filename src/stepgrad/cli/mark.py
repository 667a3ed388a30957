"""`stepgrad mark FOLDER ANSWERS...`"""

import json
from dataclasses import asdict
from pathlib import Path

from stepgrad.cli import Parser
from stepgrad.cli.table_options import print_notes


def main(argv: list[str]) -> int:
    parser = Parser("mark")
    parser.epilog = "example: stepgrad mark week3 handed-in/ typed.csv -o grades.csv"
    add = parser.add_argument
    add("folder", type=Path, help="from `stepgrad homework -o`")
    add("answers", type=Path, nargs="+", help="students' saved files, folders of them, or CSV")
    table = "the grade table (default: FOLDER/teacher/grades.csv)"
    add("-o", "--output", type=Path, metavar="FILE", help=table)
    add("--json", action="store_true", help="print one JSON object")
    add("--encoding", default="utf-8", help="of a table, such as cp1252, gbk or utf-16")
    options = parser.parse_intermixed_args(argv)

    from stepgrad.homework import mark_homework

    grades = mark_homework(
        options.folder, *options.answers, output=options.output, encoding=options.encoding
    )
    if options.json:
        students = [asdict(x) | {"mistake": x.mistake} for x in grades.students]
        print(json.dumps({"students": students, "problems": grades.problems}))
    else:
        print(grades.summary())
    print_notes(grades.notes)
    return 0
