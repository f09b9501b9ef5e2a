"""DeepGEMM's settings, which hold for the whole process."""

import dataclasses
import functools
import os
from collections.abc import Sequence

import jitgemm
from jitgemm import Error

#: In these modes the engines count on DeepGEMM never splitting K, and may not ask for it.
_ENGINE_VARIABLES = ("VLLM_BATCH_INVARIANT", "SGLANG_ENABLE_DETERMINISTIC_INFERENCE")


@dataclasses.dataclass
class _State:
    is_deterministic: bool
    max_sms: int = 0
    pdl: bool = True
    ignores_compiled_dims: bool = False
    alignment: int = 128
    tc_util: int = 100
    compile_mode: int = 0


_state = _State(any(os.getenv(name, "").lower() in ("1", "true") for name in _ENGINE_VARIABLES))


def options(compiled_dims: str) -> jitgemm.Options:
    return jitgemm.Options(
        specialize="" if _state.ignores_compiled_dims else compiled_dims,
        batch_invariant=_state.is_deterministic,
        max_sms=_state.max_sms,
        dependent_launch=_state.pdl,
    )


@functools.cache
def _all_sms() -> int:
    return int(jitgemm.plan({"m": 0, "n": 8, "k": 8}).target.rpartition(":")[2])


def get_num_sms() -> int:
    return _state.max_sms or _all_sms()


def set_num_sms(new_num_sms: int) -> None:
    """Leaves the other SMs to concurrent kernels. 0 means all."""
    if not 0 <= new_num_sms <= _all_sms():
        raise Error(f"the number of SMs is {new_num_sms}, but must be from 0 to {_all_sms()}")
    # Engines restore the count that they read, which should restore the prewarmed problems too.
    _state.max_sms = 0 if new_num_sms == _all_sms() else new_num_sms


def get_pdl() -> bool:
    return _state.pdl


def set_pdl(new_enable_pdl: bool) -> None:
    _state.pdl = bool(new_enable_pdl)


def get_deterministic_algorithms() -> bool:
    return _state.is_deterministic


def use_deterministic_algorithms(enabled: bool) -> None:
    """Makes a row's bits independent of the other rows. Results repeat in any case."""
    _state.is_deterministic = bool(enabled)


def set_ignore_compile_dims(new_value: bool) -> None:
    _state.ignores_compiled_dims = bool(new_value)


def get_mk_alignment_for_contiguous_layout() -> int:
    return _state.alignment


def set_mk_alignment_for_contiguous_layout(new_value: int) -> None:
    if new_value < 1:
        raise Error(f"the alignment is {new_value}, but must be positive")
    _state.alignment = new_value


# The rest only tune DeepGEMM's own kernels and compiler.


def get_tc_util() -> int:
    return _state.tc_util


def set_tc_util(new_tc_util: int) -> None:
    if not 0 <= new_tc_util <= 100:
        raise Error(f"tc_util is {new_tc_util}, but must be from 0 to 100")
    _state.tc_util = new_tc_util or 100


def get_compile_mode() -> int:
    return _state.compile_mode


def set_compile_mode(new_compile_mode: int) -> None:
    """SGLang's warm-up sets 1 to skip the launches. Here they still run."""
    _state.compile_mode = new_compile_mode


def set_block_size_multiple_of(value: int | Sequence[int]) -> None:
    if min([value] if isinstance(value, int) else value) < 1:
        raise Error(f"the multiple is {value}, but must be positive")
