#!/usr/bin/env python3
"""Compares `irdb check --all` and `irdb opt --passes sroa` with LLVM's `opt`, in time and peak memory.

Without files, it compiles SQLite and ripgrep from their published crates. That needs cargo, clang and
llvm-link, from an LLVM at least as new as rustc's. Runs on Linux and macOS, with /usr/bin/time.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The nearest that opt comes to a check: parse, verify, dominators and memory def-use.
OPT_PASSES = "-passes=function(require<domtree>,require<memoryssa>)"
# What the front end hands to the optimizer: lifetime markers, and nothing promoted yet.
UNOPTIMIZED = ["-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-w"]
MEGABYTE = 1 << 20
TIME = "/usr/bin/time"


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def run(*command: str | Path, cwd: Path = ROOT, env: dict[str, str] | None = None) -> str:
    environment = os.environ | (env or {})
    return subprocess.run(command, cwd=cwd, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def llvm_tool(name: str, version: str) -> str:
    path = shutil.which(f"{name}-{version}") or shutil.which(name)
    if path is None:
        sys.exit(f"{name} is not on the PATH")
    return path


def crate_source(name: str, version: str) -> Path:
    run("cargo", "info", "--quiet", f"{name}@{version}")
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    return next(home.glob(f"registry/src/*/{name}-{version}"))


def build_corpus(folder: Path, llvm: str) -> list[Path]:
    """Keeps the files that exist. Each is moved into place only when it is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    sqlite = folder / "sqlite.ll"
    ripgrep = folder / "ripgrep.ll"
    linked = folder / "ripgrep-all.ll"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        work = Path(scratch).resolve()
        if not sqlite.exists():
            source = crate_source("libsqlite3-sys", "0.41.0") / "sqlite3" / "sqlite3.c"
            run(llvm_tool("clang", llvm), *UNOPTIMIZED, source, "-o", work / "out.ll")
            (work / "out.ll").replace(sqlite)
        if not (ripgrep.exists() and linked.exists()):
            crate = shutil.copytree(crate_source("ripgrep", "15.2.0"), work / "ripgrep")
            # Cargo would otherwise take it for a stray member of this workspace.
            with (crate / "Cargo.toml").open("a") as manifest:
                manifest.write("\n[workspace]\n")
            flags = {"CARGO_INCREMENTAL": "0", "RUSTFLAGS": "--emit=llvm-ir -Ccodegen-units=1"}
            run("cargo", "build", "--quiet", "--locked", "--target-dir", "target", cwd=crate, env=flags)
            modules = crate / "target" / "debug" / "deps"
            run(llvm_tool("llvm-link", llvm), "-S", *sorted(modules.glob("*.ll")), "-o", work / "out.ll")
            next(modules.glob("rg-*.ll")).replace(ripgrep)
            (work / "out.ll").replace(linked)
    return [sqlite, ripgrep, linked]


def target_directory() -> Path:
    return Path(json.loads(run("cargo", "metadata", "--no-deps", "--format-version", "1"))["target_directory"])


def build_irdb() -> Path:
    run("cargo", "build", "--quiet", "--release", "-p", "irdb-cli")
    return target_directory() / "release" / "irdb"


def measure_once(command: list[str]) -> Cost:
    """A child's peak starts at its parent's size, so the small `time` is the parent and not Python."""
    if sys.platform == "darwin":
        flags = ["-l"]
        pattern = r"(\d+) +maximum resident set size"
        unit = 1
    else:
        flags = ["-f", "peak %M"]
        pattern = r"peak (\d+)"
        unit = 1024
    started = time.perf_counter()
    done = subprocess.run(
        [TIME, *flags, *command], check=False, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    seconds = time.perf_counter() - started
    if done.returncode != 0:
        sys.exit(f"failed: {' '.join(command)}\n{done.stderr}")
    peak_bytes = int(re.findall(pattern, done.stderr)[-1]) * unit
    return Cost(seconds, peak_bytes / MEGABYTE)


def measure(commands: list[list[str]], runs: int) -> list[Cost]:
    """The median time and highest peak of each. They take turns, so that a busy moment hits both."""
    rounds = [[measure_once(command) for command in commands] for _ in range(runs)]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
        for costs in zip(*rounds)
    ]


def table(title: str, irdb: list[str], opt: list[str], files: list[Path], runs: int) -> None:
    print(f"\n`irdb {title}`\n")
    print("| file | MB | irdb s | opt s | times as fast | irdb peak MB | opt peak MB |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for file in files:
        ours, theirs = measure([[*irdb, str(file)], [*opt, str(file)]], runs)
        print(
            f"| `{file.name}` | {file.stat().st_size / MEGABYTE:.0f} | {ours.seconds:.2f} | {theirs.seconds:.2f} "
            f"| {theirs.seconds / ours.seconds:.1f} | {ours.megabytes:.0f} | {theirs.megabytes:.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="IR to measure instead of the corpus")
    parser.add_argument("--corpus", type=Path, help="where to keep the corpus (default: target/corpus)")
    parser.add_argument("--irdb", type=Path, help="the binary to measure (default: a new release build)")
    parser.add_argument("--llvm", default="22", help="the version suffix of LLVM's tools (default: 22)")
    parser.add_argument("--memory", default="64M", help="irdb's budget (default: 64M)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each command (default: 3)")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if not shutil.which(TIME):
        sys.exit(f"{TIME} is missing; on Debian it is in the package `time`")

    opt = llvm_tool("opt", args.llvm)
    irdb = args.irdb.resolve() if args.irdb else build_irdb()
    files: list[Path] = args.files or build_corpus(args.corpus or target_directory() / "corpus", args.llvm)
    print(f"{run(opt, '--version').strip().splitlines()[0]}; {os.cpu_count()} cores; median of {args.runs}")
    irdb_with = [str(irdb), "--memory", args.memory]
    check = ["check", "--all", "--format", "json"]
    table("check --all", irdb_with + check, [opt, OPT_PASSES, "-disable-output"], files, args.runs)
    with tempfile.TemporaryDirectory() as scratch:
        output = ["-o", str(Path(scratch) / "out.ll")]
        sroa = ["opt", "--passes", "sroa", *output]
        table("opt --passes sroa", irdb_with + sroa, [opt, "-passes=sroa", "-S", *output], files, args.runs)


if __name__ == "__main__":
    main()
