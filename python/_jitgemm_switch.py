"""The import hook behind JITGEMM_COMPAT.

It runs as the interpreter starts. So it lies outside the package, whose import loads the library,
and it leaves all the work to `jitgemm.compat._cover`, once one of its names is imported.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False  # Spares the import of `typing`.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

VARIABLE = "JITGEMM_COMPAT"
_ON, _OFF = ("1", "true", "on", "yes"), ("", "0", "false", "off", "no")

VENDORED_DEEP_GEMM = "vllm.third_party.deep_gemm"
_DEEP_GEMM_PARTS = {
    "": "deep_gemm",
    ".testing": "deep_gemm.testing",
    ".testing.numeric": "deep_gemm.testing",
    ".utils": "deep_gemm.utils",
    ".utils.layout": "deep_gemm.utils.layout",
    ".utils.math": "deep_gemm.utils.math",
}
#: For each covered module, its layer within `jitgemm.compat`.
LAYERS = {
    **{
        root + part: layer
        for root in ("deep_gemm", VENDORED_DEEP_GEMM)
        for part, layer in _DEEP_GEMM_PARTS.items()
    },
    "flash_mla": "flash_mla",
    "flash_mla.flash_mla_interface": "flash_mla",
    "sgl_kernel.flash_mla": "_descales_first",
    "vllm.attention.ops.flashmla": "_descales_first",
    "vllm.v1.attention.ops.flashmla": "_vllm_flashmla",
}
#: These are never made up, since their presence tells one release of vLLM from another.
ENGINE_MODULES = ("vllm.attention.ops.flashmla", "vllm.v1.attention.ops.flashmla")


class _Finder:
    def __init__(self) -> None:
        self.bad_value: str | None = None

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in LAYERS:
            return None
        if self.bad_value is not None:
            from jitgemm import Error

            choices = ", ".join(_ON + _OFF[1:])
            raise Error(f"{VARIABLE} is '{self.bad_value}', but must be one of: {choices}")
        from importlib.util import find_spec

        if find_spec("torch") is None:  # The layers need it, and a mere probe must not raise.
            return None
        from jitgemm.compat._cover import covered_spec

        others = (finder for finder in sys.meta_path if finder is not self)
        specs = (finder.find_spec(name, path, target) for finder in others)
        return covered_spec(name, next(filter(None, specs), None))


_FINDER = _Finder()


def install(bad_value: str | None = None) -> None:
    _FINDER.bad_value = bad_value
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def follow_environment() -> None:
    """A bad value is reported at the first covered import, so that other programs still run."""
    value = os.environ.get(VARIABLE, "")
    word = value.strip().lower()
    if word not in _OFF:
        install(None if word in _ON else value)
