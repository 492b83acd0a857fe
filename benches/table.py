#!/usr/bin/env python3
"""Times every command, every fact and the server's requests on some files of IR, and prints one table.

    benches/table.py target/release/irdb small.ll large.ll large.sil

A command's time is that of the whole process, at its best. A request's is the median over lines from
all through the file, with the document open.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from source_hints import Server

POSITIONS = 20
JSON = ["--format", "json"]
PASSES = {".ll": "sroa,dse", ".sil": "drop-copies,join-lifetimes,combine-partial-apply"}


def facts(irdb: Path) -> list[str]:
    said = subprocess.run([irdb, "show", "--help"], check=True, stdout=subprocess.PIPE, text=True).stdout
    listed = re.findall(r"^ +- ([a-z-]+):", said.split("<PATH>...\n")[1], flags=re.MULTILINE)
    return [fact for fact in listed if fact != "all"]


def commands(irdb: Path, file: Path, scratch: Path) -> dict[str, list[str | Path]]:
    cache: list[str | Path] = ["--cache-dir", scratch / "cache"]
    named: dict[str, list[str | Path]] = {
        "check --all": ["check", "--all", *JSON],
        "check --all, cached": ["check", "--all", *JSON, *cache],
        "top": ["top"],
        "top, cached": ["top", *cache],
        "diff": ["diff", file],
        "report": ["report", "-o", scratch / "report"],
    }
    if passes := PASSES.get(file.suffix):
        named["opt"] = ["opt", "--passes", passes, "-o", scratch / "out"]
    for fact in facts(irdb):
        named[f"show {fact}"] = ["show", fact, *JSON]
    return named


def milliseconds(command: list[str | Path]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - start)


def requests(irdb: Path, file: Path) -> dict[str, float]:
    text = file.read_text()
    code = [(nth, line.index("%") + 1) for nth, line in enumerate(text.splitlines()) if re.match(r" +%", line)]
    places = [{"line": line, "character": column} for line, column in code[:: max(1, len(code) // POSITIONS)]]
    document = {"uri": file.resolve().as_uri()}
    server = Server(irdb)
    server.ask("initialize", capabilities={})
    server.send(method="initialized", params={})

    start = time.perf_counter()
    item = {**document, "languageId": "llvm", "version": 1, "text": text}
    server.send(method="textDocument/didOpen", params={"textDocument": item})
    server.ask("textDocument/documentSymbol", textDocument=document)
    times = {"open, and `documentSymbol`": 1000 * (server.received_at - start)}
    while not server.has_published:
        server.receive()
    for method in ("hover", "definition", "references", "documentHighlight") if places else ():
        each = []
        for place in places:
            start = time.perf_counter()
            context = {"includeDeclaration": True}
            server.ask(f"textDocument/{method}", textDocument=document, position=place, context=context)
            each.append(1000 * (server.received_at - start))
        times[f"`{method}`"] = statistics.median(each)
    server.process.kill()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("irdb", type=Path)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=2, help="at least 2, so that a cache is filled")
    args = parser.parse_args()
    irdb = args.irdb.resolve()
    rows: dict[str, dict[Path, float]] = {}
    for file in args.files:
        with tempfile.TemporaryDirectory() as scratch:
            for name, command in commands(irdb, file, Path(scratch)).items():
                best = min(milliseconds([irdb, *command, file]) for _ in range(max(2, args.runs)))
                rows.setdefault(f"`{name}`", {})[file] = best
        for name, median in requests(irdb, file).items():
            rows.setdefault(f"server: {name}", {})[file] = median

    print("| ms |" + "".join(f" `{file.name}`, {file.stat().st_size / 2**20:.1f} MB |" for file in args.files))
    print("|---|" + "---:|" * len(args.files))
    for name, times in rows.items():
        cells = [f"{times[file]:.{1 if times[file] < 10 else 0}f}" if file in times else "" for file in args.files]
        print(f"| {name} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
