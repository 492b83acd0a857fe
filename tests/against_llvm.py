#!/usr/bin/env python3
"""Checks `irdb opt --passes sroa,dse` against real LLVM.

Each rewritten module must pass LLVM's verifier, and each program must print what it printed before. Over all
inputs, irdb may leave at most 1.1 times the allocas that LLVM's SROA leaves.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_ALLOCAS = 1.1
# Some csmith programs never end.
RUN_SECONDS = 2
FLAVOURS = {
    "-O0 -g": ["-O0", "-g", "-Xclang", "-disable-O0-optnone"],
    # What the optimizer is handed: lifetime markers, and nothing promoted yet.
    "-O2": ["-O2", "-Xclang", "-disable-llvm-passes"],
}
ALLOCA = re.compile(rb"^\s*%.* = alloca ", re.MULTILINE)


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Tools:
    irdb: Path
    opt: str
    clang: str
    csmith_include: Path


@dataclass(frozen=True)
class Case:
    name: str
    # A file, or a csmith seed.
    source: Path | int
    flags: list[str]


@dataclass(frozen=True)
class Outcome:
    verdict: str
    # Before, after irdb, and after LLVM.
    allocas: tuple[int, int, int] = (0, 0, 0)
    failed: bool = False
    ran: bool = False


def run(*command: str | Path, cwd: Path) -> bytes:
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        raise Failure(f"{' '.join(map(str, command))}\n{done.stderr.decode(errors='replace')[:2000]}")
    return done.stdout


def find(*names: str) -> str:
    return next(filter(None, map(shutil.which, names)), None) or sys.exit(f"{names[0]} is not on the PATH")


def behaviour(tools: Tools, module: Path, seconds: int) -> tuple[int, bytes] | None:
    """The exit status and output, or None if the program does not end in time."""
    program = module.with_suffix("")
    run(tools.clang, "-w", module, "-lm", "-o", program, cwd=module.parent)
    try:
        done = subprocess.run(program, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return None
    return done.returncode, done.stdout


def compare(tools: Tools, case: Case, work: Path) -> Outcome:
    source, before, after = case.source, work / "before.ll", work / "after.ll"
    if isinstance(source, int):
        run("csmith", "--seed", str(source), "--output", "program.c", cwd=work)
        source = work / "program.c"
    if source.suffix == ".c":
        flags = [*case.flags, "-w", "-S", "-emit-llvm", f"-I{tools.csmith_include}"]
        run(tools.clang, *flags, source, "-o", before, cwd=work)
    else:
        shutil.copyfile(source, before)
    run(tools.irdb, "opt", "--passes", "sroa,dse", before, "-o", after, cwd=work)
    # opt drops broken debug information with only a warning.
    verified = subprocess.run([tools.opt, "-passes=verify", "-disable-output", after], capture_output=True, text=True)
    if verified.returncode != 0 or "invalid debug info" in verified.stderr:
        raise Failure(f"the verifier rejects the result\n{verified.stderr[:2000]}")
    texts = before.read_bytes(), after.read_bytes(), run(tools.opt, "-passes=sroa", "-S", before, cwd=work)
    old, ours, theirs = (len(ALLOCA.findall(text)) for text in texts)
    if source.suffix != ".c" or not re.search(rb"^define .*@main\(", texts[0], re.MULTILINE):
        return Outcome("verified", (old, ours, theirs))
    expected = behaviour(tools, before, RUN_SECONDS)
    if expected is None:
        return Outcome("verified; the original runs too long", (old, ours, theirs))
    if behaviour(tools, after, 15 * RUN_SECONDS) != expected:
        raise Failure("the rewritten program behaves differently")
    return Outcome("verified; same output", (old, ours, theirs), ran=True)


def check(tools: Tools, case: Case) -> Outcome:
    work = Path(tempfile.mkdtemp(prefix="irdb-llvm-"))
    try:
        outcome = compare(tools, case, work)
    except Failure as failure:
        return Outcome(f"FAILED, files kept in {work}: {failure}", failed=True)
    shutil.rmtree(work)
    return outcome


def build_irdb() -> Path:
    subprocess.run(["cargo", "build", "--quiet", "-p", "irdb-cli"], cwd=ROOT, check=True)
    metadata = json.loads(run("cargo", "metadata", "--no-deps", "--format-version", "1", cwd=ROOT))
    return Path(metadata["target_directory"]) / "debug" / "irdb"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help=".c and .ll files (default: those in tests/samples)")
    parser.add_argument("--seeds", type=int, default=200, help="how many csmith programs (default: 200)")
    parser.add_argument("--first-seed", type=int, default=1, help="the first csmith seed (default: 1)")
    parser.add_argument("--irdb", type=Path, help="the binary to check (default: a new debug build)")
    parser.add_argument("--llvm", default="22", help="the version suffix of LLVM's tools (default: 22)")
    parser.add_argument("--csmith-include", type=Path, default=Path("/usr/include/csmith"), help="where csmith.h is")
    args = parser.parse_args()
    files: list[Path] = args.files or sorted((ROOT / "tests" / "samples").glob("*.c"))
    for file in files:
        if not file.is_file():
            parser.error(f"{file} is not a file")
    if args.seeds > 0:
        find("csmith")
    opt, clang = (find(f"{name}-{args.llvm}", name) for name in ("opt", "clang"))
    tools = Tools(args.irdb.resolve() if args.irdb else build_irdb(), opt, clang, args.csmith_include.resolve())

    sources: list[tuple[str, Path | int]] = [(file.name, file.resolve()) for file in files if file.suffix == ".c"]
    sources += [(f"csmith {seed}", seed) for seed in range(args.first_seed, args.first_seed + args.seeds)]
    cases = [Case(file.name, file.resolve(), []) for file in files if file.suffix != ".c"]
    cases += [Case(f"{name} {label}", source, flags) for name, source in sources for label, flags in FLAVOURS.items()]
    outcomes: list[Outcome] = []
    print(f"{'allocas':24} {'before':>7} {'irdb':>7} {'LLVM':>7}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case, outcome in zip(cases, pool.map(lambda case: check(tools, case), cases)):
            outcomes.append(outcome)
            print(f"{case.name:24}", *(f"{count:7}" for count in outcome.allocas), f" {outcome.verdict}", flush=True)
    old, ours, theirs = (sum(outcome.allocas[nth] for outcome in outcomes) for nth in range(3))
    failed, ran = sum(outcome.failed for outcome in outcomes), sum(outcome.ran for outcome in outcomes)
    print(f"{'total':24} {old:7} {ours:7} {theirs:7}  {len(cases)} modules, {ran} run, {failed} failed")
    if failed:
        sys.exit(1)
    if ours > MOST_ALLOCAS * theirs:
        sys.exit(f"irdb leaves more than {MOST_ALLOCAS} times LLVM's allocas")


if __name__ == "__main__":
    main()
