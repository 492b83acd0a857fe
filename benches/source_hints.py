#!/usr/bin/env python3
"""Times the language server's hints on one source file, as an editor would ask for them.

    benches/source_hints.py target/release/irdb sqlite-debug.ll sqlite3.c

The source must be what the IR was compiled from. Each time runs from the first byte sent to the last
byte of the answer, and each request asks for the whole file.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROUNDS = 30


class Server:
    def __init__(self, irdb: Path) -> None:
        self.process = subprocess.Popen([irdb, "lsp", "--no-cache"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.last_id = 0
        self.received_at = 0.0
        self.has_published = False

    def send(self, **message: Any) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        header = self.process.stdout.readline()
        if not header:
            sys.exit("the server ended")
        self.process.stdout.readline()
        body = self.process.stdout.read(int(header.split(b":")[1]))
        self.received_at = time.perf_counter()
        message = json.loads(body)
        self.has_published |= message.get("method") == "textDocument/publishDiagnostics"
        return message

    def ask(self, method: str, **params: Any) -> Any:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        while (message := self.receive()).get("id") != self.last_id:
            pass
        return message["result"]


def lines(first: int, end: int) -> Any:
    return {"start": {"line": first, "character": 0}, "end": {"line": end, "character": 0}}


def measure(server: Server, ir: Path, source: Path) -> None:
    text = source.read_text()
    document = {"uri": source.resolve().as_uri()}
    whole = lines(0, text.count("\n") + ROUNDS + 1)

    def hints() -> Any:
        return server.ask("textDocument/inlayHint", textDocument=document, range=whole)

    def edit_then_hints(nth: int) -> None:
        change = {"range": lines(100 * nth, 100 * nth), "text": f"// edit {nth}\n"}
        params = {"textDocument": {**document, "version": nth + 2}, "contentChanges": [change]}
        server.send(method="textDocument/didChange", params=params)
        hints()

    def report(name: str, action: Callable[[int], Any]) -> None:
        times = []
        for nth in range(ROUNDS):
            start = time.perf_counter()
            action(nth)
            times.append(1000 * (server.received_at - start))
        print(f"{name}: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")

    start = time.perf_counter()
    server.ask("initialize", capabilities={}, initializationOptions={"ir": [str(ir.resolve())]})
    server.send(method="initialized", params={})
    item = {**document, "languageId": "c", "version": 1, "text": text}
    server.send(method="textDocument/didOpen", params={"textDocument": item})
    first = hints()
    if not first:
        sys.exit("no hints: is this the source that was compiled?")
    print(f"cold: {len(first)} hints after {server.received_at - start:.2f} s")
    while not server.has_published:
        server.receive()
    print(f"cold: findings after {server.received_at - start:.2f} s")

    def hover(nth: int) -> None:
        position = first[nth * len(first) // ROUNDS]["position"]
        server.ask("textDocument/hover", textDocument=document, position=position)

    report("warm hints", lambda _: hints())
    report("hover on a hint", hover)
    report("an edit, then hints", edit_then_hints)
    print(f"{len(hints())} hints remain")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("irdb", "ir", "source"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    server = Server(args.irdb.resolve())
    try:
        measure(server, args.ir, args.source)
    finally:
        server.process.kill()


if __name__ == "__main__":
    main()
