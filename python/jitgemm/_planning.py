"""Choosing, reading and compiling kernels. Given a target, none of it needs a GPU."""

import json
import operator
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from jitgemm import _core
from jitgemm._types import Error

#: An entry of a problem file, as a mapping or as its JSON.
Problem = Mapping[str, object] | str


def _plain(value: object) -> object:
    """What stands in JSON for a framework's integers or type, or for a range."""
    if isinstance(value, range):
        return f"{value[0]}..{value[-1]}" if value.step == 1 and value else list(value)
    if isinstance(value, type):
        return value.__name__
    if hasattr(value, "tolist"):
        return value.tolist()
    return operator.index(value) if hasattr(value, "__index__") else str(value)


def _json_of(problem: Problem) -> str:
    return problem if isinstance(problem, str) else json.dumps(dict(problem), default=_plain)


def plan(problem: Problem, target: str | None = None) -> _core.Plan:
    """The plan that a call would use on `target`, such as "h100", or else on the current GPU."""
    return _core.plan(_json_of(problem), target)


def source(
    problem: Problem,
    target: str | None = None,
    *,
    emit: Literal["cuda", "standalone", "ptx"] = "cuda",
) -> str:
    """The source of all a problem's kernels, or the standalone source or PTX of the last."""
    kernels = plan(problem, target).kernels
    if emit not in ("cuda", "standalone", "ptx"):
        raise Error(f"emit is '{emit}', but must be cuda, standalone or ptx")
    if emit == "cuda" or not kernels:
        return "\n".join(kernel.source() for kernel in kernels)
    return kernels[-1].ptx() if emit == "ptx" else kernels[-1].standalone_source()


def prewarm(
    problems: Problem | os.PathLike[str] | Iterable[Problem | os.PathLike[str]],
    target: str | None = None,
    *,
    max_tokens: int | None = None,
    jobs: int = 0,
    load: bool = False,
    check_only: bool = False,
) -> _core.PrewarmReport:
    """Puts every kernel that the problems can use into the cache.

    Their sizes may be lists and ranges. A path, or a string that is no JSON object, names a problem
    file. What could not be compiled or kept is in the report's `failed` and `missing`.
    """
    entries: list[str | Path] = []
    for one in [problems] if isinstance(problems, Mapping | str | os.PathLike) else problems:
        if isinstance(one, os.PathLike) or (isinstance(one, str) and one.lstrip()[:1] != "{"):
            entries.append(Path(one))
        else:
            entries.append(_json_of(one))
    return _core.prewarm(entries, target, max_tokens, jobs, load, check_only)
