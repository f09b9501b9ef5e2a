from collections.abc import Sequence
from pathlib import Path
from typing import final

version: str

def gemm(framework: object, arguments: dict[str, object], refuses_gradients: bool, /) -> None: ...

grouped_gemm = dual_gemm = quantize = fused_moe = route = permute_weights = gemm
mla_decode = mla_append = gemm

@final
class Kernel:
    """One generated kernel. Nothing here needs a GPU."""

    @property
    def name(self) -> str: ...
    def source(self) -> str: ...
    def standalone_source(self) -> str: ...
    def ptx(self) -> str: ...

@final
class Plan:
    """The kernels that solve a problem on a target."""

    @property
    def problem(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def config(self) -> str: ...
    @property
    def predicted_microseconds(self) -> float: ...
    @property
    def workspace_bytes(self) -> int: ...
    @property
    def kernels(self) -> list[Kernel]: ...
    def describe(self) -> str: ...
    def compile(self) -> None: ...
    def load(self) -> None: ...

@final
class PrewarmFailure:
    """A kernel that is not ready, or a problem that has none on the target."""

    kernel: str
    problems: str
    message: str

@final
class PrewarmReport:
    problems: int
    kernels: int
    compiled: int
    cached: int
    failed: list[PrewarmFailure]
    missing: list[PrewarmFailure]
    workspace_bytes: int
    driver_version: int

@final
class Statistics:
    """Where this process's kernels came from."""

    compiles: int
    disk_hits: int

def plan(problem: str, target: str | None) -> Plan: ...
def prewarm(
    entries: Sequence[str | Path],
    target: str | None,
    max_tokens: int | None,
    jobs: int,
    load: bool,
    check_only: bool,
) -> PrewarmReport: ...
def statistics() -> Statistics: ...
