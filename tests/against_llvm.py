#!/usr/bin/env python3
"""Checks `irdb opt --passes sroa,dse` against real LLVM.

The inputs are C and IR files, csmith programs and llvm-stress modules. irdb must find no error in any, each
rewritten module must pass LLVM's verifier, and each program must print what it printed before. Over all inputs,
irdb may leave at most 1.1 times the allocas that LLVM's SROA leaves.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_ALLOCAS = 1.1
# Some csmith programs never end.
RUN_SECONDS = 1
# Small programs go wrong in the same ways, and are quicker to compile and to read.
CSMITH_OPTIONS = ["--max-funcs", "4", "--max-block-depth", "4", "--max-array-dim", "2", "--max-array-len-per-dim", "4"]
STRESS_INSTRUCTIONS = 300
ALLOCA = re.compile(rb"^\s*%.* = alloca ", re.MULTILINE)


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Level:
    """How C becomes IR."""

    name: str
    flags: list[str]
    # For opt, after clang.
    passes: str | None = None


ALL_BUT_SROA = "cgscc(inline,function-attrs),function(simplifycfg,gvn,instcombine<no-verify-fixpoint>)"
UNOPTIMIZED = ["-O2", "-Xclang", "-disable-llvm-passes"]
LEVELS = [
    Level("-O0 -g", ["-O0", "-g", "-Xclang", "-disable-O0-optnone"]),
    # Few slots are left, among every kind of instruction and attribute.
    Level("-O1", ["-O1"]),
    # What the optimizer is handed: lifetime markers, and nothing promoted yet.
    Level("-O2", UNOPTIMIZED),
    # The slots are still there, and their addresses meet in phis and selects.
    Level("no SROA", UNOPTIMIZED, ALL_BUT_SROA),
]


@dataclass(frozen=True)
class Tools:
    irdb: Path
    opt: str
    clang: str
    lli: str
    stress: str
    csmith_include: Path


@dataclass(frozen=True)
class Csmith:
    seed: int


@dataclass(frozen=True)
class Stress:
    seed: int


@dataclass(frozen=True)
class Case:
    name: str
    source: Path | Csmith | Stress
    # None if the source is IR.
    level: Level | None = None


@dataclass(frozen=True)
class Outcome:
    verdict: str
    # Before, after irdb, and after LLVM.
    allocas: tuple[int, int, int] = (0, 0, 0)
    failed: bool = False
    ran: bool = False


def attempt(*command: str | Path, cwd: Path) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, check=False)


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace")[:2000]


def run(*command: str | Path, cwd: Path) -> bytes:
    done = attempt(*command, cwd=cwd)
    if done.returncode != 0:
        raise Failure(f"{' '.join(map(str, command))}\n{complaint(done)}")
    return done.stdout


def find(*names: str) -> str:
    return next(filter(None, map(shutil.which, names)), None) or sys.exit(f"{names[0]} is not on the PATH")


def behaviour(tools: Tools, module: Path, seconds: int) -> tuple[int, bytes] | None:
    """The exit status and output, or None if the program does not end within so much processor time."""
    limited = ["sh", "-c", f'ulimit -c 0; ulimit -S -t {seconds}; exec "$@"', "sh"]
    done = attempt(*limited, tools.lli, "-O0", module, cwd=module.parent)
    if done.returncode == -signal.SIGXCPU:
        return None
    return done.returncode, done.stdout


def make_module(tools: Tools, case: Case, module: Path) -> None:
    source, work = case.source, module.parent
    if isinstance(source, Stress):
        run(tools.stress, f"-seed={source.seed}", f"-size={STRESS_INSTRUCTIONS}", "-o", module, cwd=work)
        return
    if isinstance(source, Csmith):
        run("csmith", "--seed", str(source.seed), *CSMITH_OPTIONS, "--output", "program.c", cwd=work)
        source = work / "program.c"
    if case.level is None:
        shutil.copyfile(source, module)
        return
    flags = [*case.level.flags, "-w", "-S", "-emit-llvm", f"-I{tools.csmith_include}"]
    run(tools.clang, *flags, source, "-o", module, cwd=work)
    if case.level.passes:
        module.write_bytes(run(tools.opt, f"-passes={case.level.passes}", "-S", module, cwd=work))


def rewrite(tools: Tools, before: Path, after: Path) -> None:
    done = attempt(tools.irdb, "opt", "--passes", "sroa,dse", before, "-o", after, cwd=after.parent)
    # irdb skips a function whose rewrite it finds invalid, which is still a fault of the pass.
    if done.returncode != 0 or b"would not be valid" in done.stderr:
        raise Failure(f"irdb reports an error\n{complaint(done)}")
    # opt drops broken debug information with only a warning.
    verified = attempt(tools.opt, "-passes=verify", "-disable-output", after, cwd=after.parent)
    if verified.returncode != 0 or b"invalid debug info" in verified.stderr:
        raise Failure(f"the verifier rejects the result\n{complaint(verified)}")


def compare(tools: Tools, case: Case, work: Path) -> Outcome:
    before, after = work / "before.ll", work / "after.ll"
    make_module(tools, case, before)
    rewrite(tools, before, after)
    original, rewritten = before.read_bytes(), after.read_bytes()
    by_llvm = run(tools.opt, "-passes=sroa", "-S", before, cwd=work)
    old, ours, theirs = (len(ALLOCA.findall(text)) for text in (original, rewritten, by_llvm))
    allocas = old, ours, theirs
    if rewritten == original:
        return Outcome("verified; unchanged", allocas)
    if case.level is None or not re.search(rb"^define .*@main\(", original, re.MULTILINE):
        return Outcome("verified", allocas)
    expected = behaviour(tools, before, RUN_SECONDS)
    if expected is None:
        return Outcome("verified; the original runs too long", allocas)
    if isinstance(case.source, Csmith) and b"checksum" not in expected[1]:
        raise Failure("the original program does not run")
    if behaviour(tools, after, 30 * RUN_SECONDS) != expected:
        raise Failure("the rewritten program behaves differently")
    return Outcome("verified; same output", allocas, ran=True)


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


def list_cases(files: list[Path], csmith_seeds: range, stress_seeds: range) -> list[Case]:
    """A C file is tried at every level, and a csmith seed at one."""
    cases = []
    for file in files:
        if file.suffix == ".c":
            cases += [Case(f"{file.name} {level.name}", file.resolve(), level) for level in LEVELS]
        else:
            cases.append(Case(file.name, file.resolve()))
    for seed in csmith_seeds:
        level = LEVELS[seed % len(LEVELS)]
        cases.append(Case(f"csmith {seed} {level.name}", Csmith(seed), level))
    return cases + [Case(f"llvm-stress {seed}", Stress(seed)) for seed in stress_seeds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help=".c and .ll files (default: those in tests/samples)")
    parser.add_argument("--seeds", type=int, default=200, help="how many csmith programs (default: 200)")
    parser.add_argument("--stress-seeds", type=int, help="how many llvm-stress modules (default: a quarter as many)")
    parser.add_argument("--first-seed", type=int, default=1, help="the first seed of each (default: 1)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many at once (default: one a core)")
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
    opt, clang, lli, stress = (find(f"{name}-{args.llvm}", name) for name in ("opt", "clang", "lli", "llvm-stress"))
    irdb = args.irdb.resolve() if args.irdb else build_irdb()
    tools = Tools(irdb, opt, clang, lli, stress, args.csmith_include.resolve())

    first: int = args.first_seed
    stress_seeds: int = args.seeds // 4 if args.stress_seeds is None else args.stress_seeds
    cases = list_cases(files, range(first, first + args.seeds), range(first, first + stress_seeds))
    outcomes: list[Outcome] = []
    print(f"{'allocas':24} {'before':>7} {'irdb':>7} {'LLVM':>7}")
    with ThreadPoolExecutor(args.jobs) as pool:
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
