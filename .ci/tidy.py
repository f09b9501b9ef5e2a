"""tidy.py CLANG_TIDY BUILD RECORDS FILE...: lints the files that are not already known to be clean.

clang-tidy takes seconds to parse each file's system headers. So a clean result is remembered, as an
empty file in RECORDS whose name is a hash of all that decides it.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def output_of(*command: str | Path, folder: str | Path = ROOT) -> str:
    return subprocess.check_output(command, cwd=folder, text=True)


@functools.cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@dataclass
class Linter:
    program: str
    build: Path
    records: Path

    def key_of(self, entry: dict[str, str]) -> str:
        """Covers the linter, its settings, the flags, and each file that is included."""
        words = shlex.split(entry["command"])
        del words[words.index("-o") : words.index("-o") + 2]
        rule = output_of(*words, "-M", folder=entry["directory"])
        included = shlex.split(rule.replace("\\\n", " "))[1:]
        parts = [
            output_of(self.program, "--version"),
            output_of(self.program, "-p", self.build, "--dump-config", entry["file"]),
            *words,
            *(digest_of(Path(entry["directory"], file)) for file in included),
        ]
        # Without their own paths, all checkouts share the records.
        text = "\0".join(parts).replace(str(self.build), "").replace(str(ROOT), "")
        return hashlib.sha256(text.encode()).hexdigest()

    def passes(self, entry: dict[str, str]) -> bool:
        record = self.records / self.key_of(entry)
        if record.exists():
            return True
        result = subprocess.run(
            [self.program, "--quiet", "-p", self.build, entry["file"]],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            print(result.stdout, end="", flush=True)
            return False
        record.touch()
        return True


def main(program: str, build: str, records: str, *files: str) -> int:
    linter = Linter(program, Path(build), Path(records))
    linter.records.mkdir(parents=True, exist_ok=True)
    wanted = {Path(file).resolve() for file in files}
    database = json.loads((linter.build / "compile_commands.json").read_text())
    entries = [entry for entry in database if Path(entry["file"]).resolve() in wanted]
    if not entries:
        sys.exit("error: the build compiles none of those files; name .cpp files")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(linter.passes, entries)).count(False)
    print(f"{len(entries) - failed} of {len(entries)} files are clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
