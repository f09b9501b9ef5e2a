"""The `jitgemm` command, which is a program of its own within the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # Its first argument tells it which site-packages holds it, and so where pip's NVRTC is.
    program = str(Path(__file__).parent / "bin" / "jitgemm")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
