#!/usr/bin/env python3
"""Prints an LLVM module with each function defined several times, under new names: multiply.py FILE COUNT.

The copies share their debug information, so LLVM's verifier would reject the result. It is for measuring irdb.
"""

import re
import sys
from pathlib import Path

FUNCTION = re.compile(rb'^(define [^@\n]*@"?)(.*?^\}\n)', re.MULTILINE | re.DOTALL)


def main(path: str, count: str) -> None:
    def copies(function: re.Match[bytes]) -> bytes:
        renamed = (b"%scopy%d.%s" % (function[1], nth, function[2]) for nth in range(1, int(count)))
        return function[0] + b"".join(renamed)

    sys.stdout.buffer.write(FUNCTION.sub(copies, Path(path).read_bytes()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
