"""Puts a layer's names into a peer's module.

The peer is imported as usual and then written over, so its other names, its submodules and its
files stay where engines look for them. A peer that is missing becomes an empty module first.
"""

import functools
import importlib
import importlib.abc
import os
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from _jitgemm_switch import ENGINE_MODULES, LAYERS, VARIABLE, VENDORED_DEEP_GEMM, install
from jitgemm import Error

Function = Callable[..., Any]
_MARK = "_is_jitgemm_layer"


def _both(ours: Function, theirs: Function) -> Function:
    def call(*arguments: Any, **keywords: Any) -> None:
        theirs(*arguments, **keywords)
        ours(*arguments, **keywords)

    return call


def _ours_first(name: str, ours: Function, theirs: Function) -> Function:
    has_warned = False

    def call(*arguments: Any, **keywords: Any) -> Any:
        nonlocal has_warned
        try:
            return ours(*arguments, **keywords)
        except Error as error:
            if error.code != "unsupported":
                raise
            if not has_warned:
                has_warned = True
                warnings.warn(f"the peer's {name} is used, since {error}", stacklevel=2)
            return theirs(*arguments, **keywords)

    return call


def _theirs_first(ours: Function, theirs: Function) -> Function:
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return theirs(*arguments, **keywords)
        except (ImportError, RuntimeError):  # Engines that were built without FlashMLA raise these.
            return ours(*arguments, **keywords)

    return call


def _combined(name: str, ours: Function, theirs: Function) -> Function:
    # Any schedule suits our attention, but a call that goes on to the peer needs the peer's own.
    if isinstance(ours, type):
        return theirs
    if name.startswith("get_mla_"):
        call = _theirs_first(ours, theirs)
    elif name.startswith(("set_", "use_")):
        call = _both(ours, theirs)
    else:
        call = _ours_first(name, ours, theirs)
    setattr(functools.update_wrapper(call, ours), _MARK, True)
    return call


def _parts_of(name: str) -> list[str]:
    return [other for other in LAYERS if other.rpartition(".")[0] == name]


def _cover(module: ModuleType, name: str) -> None:
    layer = importlib.import_module(f"jitgemm.compat.{LAYERS[name]}")
    for member in layer.__all__:
        ours, theirs = getattr(layer, member), getattr(module, member, None)
        if theirs is None:
            setattr(module, member, ours)
        # A package may have imported the name from a submodule that is covered already.
        elif theirs is not ours and getattr(theirs, _MARK, None) is not True:
            setattr(module, member, _combined(member, ours, theirs))
    for part in _parts_of(name):
        importlib.import_module(part)


def _forget(module: ModuleType, initial: dict[str, Any]) -> None:
    """Undoes an import that failed halfway."""
    vars(module).clear()
    vars(module).update(initial)
    if _parts_of(module.__name__):
        module.__path__ = []
    for name in [name for name in sys.modules if name.startswith(module.__name__ + ".")]:
        del sys.modules[name]


def _adopt_vendored_deep_gemm() -> bool:
    """vLLM prefers `deep_gemm` to its own copy, so a bare layer would hide that copy's names."""
    if "vllm" not in sys.modules:
        return False
    try:
        importlib.import_module(VENDORED_DEEP_GEMM)
    except ModuleNotFoundError:
        return False
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(VENDORED_DEEP_GEMM + "."):
            sys.modules["deep_gemm" + name.removeprefix(VENDORED_DEEP_GEMM)] = module
    return True


class _StandInLoader(importlib.abc.Loader):
    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ != "deep_gemm" or not _adopt_vendored_deep_gemm():
            _cover(module, module.__name__)


class _PeerLoader(importlib.abc.Loader):
    def __init__(self, loader: importlib.abc.Loader) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        """Tracebacks and `importlib.resources` ask a loader for its files."""
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        name, initial = module.__name__, dict(vars(module))
        try:
            self._loader.exec_module(module)
        except Exception as error:  # DeepGEMM, for one, asserts that there is a CUDA toolkit.
            if name in ENGINE_MODULES or name.rpartition(".")[0] in LAYERS:
                raise
            warnings.warn(
                f"{name} has only jitgemm's names, since its import raised {error!r}", stacklevel=1
            )
            _forget(module, initial)
        _cover(module, name)


def covered_spec(name: str, peer: ModuleSpec | None) -> ModuleSpec | None:
    """How to import `name`, given what the other finders know of it."""
    # A mere folder of that name has no origin.
    if peer is not None and peer.origin is not None and peer.loader is not None:
        peer.loader = _PeerLoader(peer.loader)
        return peer
    if name in ENGINE_MODULES or name == VENDORED_DEEP_GEMM:
        return None
    return ModuleSpec(name, _StandInLoader(), is_package=bool(_parts_of(name)))


def enable() -> None:
    """Does what JITGEMM_COMPAT=1 does, and sets that variable for the processes started later.

    Peers that are imported already are covered too, but not names that were copied out of them.
    """
    os.environ[VARIABLE] = "1"
    install()
    for name in LAYERS:
        if (module := sys.modules.get(name)) is not None:
            _cover(module, name)
