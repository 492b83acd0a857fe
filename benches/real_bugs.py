#!/usr/bin/env python3
"""Holds irdb's findings on released C and C++ projects against the bugs that their authors later fixed.

    benches/real_bugs.py target/release/irdb RELEASES [--list]

RELEASES has one folder for each project of real_bugs/bugs.json, with a compile_commands.json at its
top; real_bugs/releases.sh lays that out. Every label is model-labelled, by reading the source. A warning
that neither bugs.json nor verdicts.tsv covers is printed, so that it can be read and added there.
"""

import argparse
import csv
import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

LABELS = Path(__file__).parent / "real_bugs"
KINDS = {
    "uninit-read": "unset",
    "maybe-uninit-read": "unset",
    "use-after-free": "freed",
    "double-free": "freed",
    "memory-leak": "leak",
    "dangling-pointer": "dangling",
    "null-dereference": "null",
    "resource-leak": "resource",
    "unchecked-allocation": "unchecked",
}

Row = dict[str, Any]


def function_of(finding: Row) -> str:
    return re.sub(r"\[abi:\w+\]", "", finding["demangled"] or finding["function"]).split("(")[0]


def findings(irdb: Path, project: Path) -> list[Row]:
    """The warnings about memory, and the notes about allocations that go untested."""
    command = [str(irdb), "check", "--all", "--format", "json", str(project / "compile_commands.json")]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if run.returncode > 1:
        raise SystemExit(f"irdb could not check {project}")
    rows = map(json.loads, run.stdout.splitlines())
    return [
        row
        for row in rows
        if row["code"] == "unchecked-allocation" or row["code"] in KINDS and row["severity"] == "warning"
    ]


def is_about(finding: Row, bug: Row) -> bool:
    is_untested = finding["code"] == "unchecked-allocation" and bug.get("untested", False)
    kind = "null" if is_untested else KINDS[finding["code"]]
    is_named = bug.get("about", "") in finding["message"] + finding.get("source", {}).get("variable", "")
    return kind == bug["kind"] and function_of(finding) in bug["functions"] and is_named


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("irdb", type=Path)
    parser.add_argument("releases", type=Path)
    parser.add_argument("--list", action="store_true", help="also name each bug that is missed")
    arguments = parser.parse_args()

    with (LABELS / "verdicts.tsv").open(newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        verdicts = {(row["project"], row["function"], row["kind"]): row["verdict"] for row in rows}
    counts: Counter[str] = Counter()
    for name, project in json.loads((LABELS / "bugs.json").read_text())["projects"].items():
        reported = findings(arguments.irdb, arguments.releases / name)
        left = list(reported)
        for bug in project["bugs"]:
            group = "untested" if bug.get("untested") else "bugs"
            counts[group] += 1
            # A finding stands for one bug at most.
            if finding := next((it for it in left if is_about(it, bug)), None):
                left.remove(finding)
                counts[f"found {group}"] += 1
            elif arguments.list:
                print(f"missed: {name} {bug['functions'][0]} {bug['kind']}")
        for finding in reported:
            if finding["severity"] != "warning":
                continue
            function, kind = function_of(finding), KINDS[finding["code"]]
            if any(is_about(finding, bug) for bug in project["bugs"] + project["real"]):
                verdict = "real"
            elif f"{function} {kind}" in project["false"]:
                verdict = "false"
            else:
                verdict = verdicts.get((name, function, kind), "unread")
            if verdict == "unread":
                print(f"unread: {name} {function} {kind}: {finding['message']}")
            counts[verdict] += 1

    warnings = counts["real"] + counts["false"] + counts["unread"]
    print(f"fixed bugs found: {counts['found bugs']} of {counts['bugs']}")
    print(f"untested allocations found: {counts['found untested']} of {counts['untested']}")
    print(f"warnings: {warnings}; {counts['real']} real, {counts['false']} false, {counts['unread']} unread")


if __name__ == "__main__":
    main()
