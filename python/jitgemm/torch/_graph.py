"""The operators that stand for calls in the graphs of torch.compile and torch.export.

A call's arguments are nested records, which no operator's schema can express. So every operator
takes flat lists of the tensors and numbers, and a text that says where each belongs.
"""

import ast
import functools
from collections.abc import Mapping
from typing import Any, NoReturn

import torch

from jitgemm import _core
from jitgemm._types import RECORDS, Error

#: The arguments that each operation writes.
_WRITTEN = {
    "gemm": ("out", "out_scale"),
    "grouped_gemm": ("out", "out_scale"),
    "dual_gemm": ("out", "out_scale"),
    "quantize": ("out", "out_scale"),
    "fused_moe": ("out",),
    "route": ("ids", "weights"),
    "permute_weights": ("out",),
    "mla_decode": ("out", "lse"),
    "mla_append": ("cache",),
}
#: And the members of a Branch or a CustomEpilogue.
_WRITTEN_MEMBERS = ("out", "outputs")
_SCHEMA = "(str layout, Tensor[] inputs, Tensor(a!)[] outputs, float[] floats, SymInt[] ints) -> ()"
_INPUTS, _OUTPUTS, _FLOATS, _INTS = range(4)

_library = torch.library.Library("jitgemm", "DEF")  # type: ignore[no-untyped-call]


def refuse_gradient(name: str) -> NoReturn:
    raise Error(
        f"{name} requires a gradient, but only gemm() has one, for a, b, c and bias, and without "
        "out, scales or a custom epilogue; call this under torch.no_grad(), or detach it",
        "unsupported",
    )


def _flatten(value: Any, name: str, is_written: bool, lists: list[list[Any]]) -> str:
    """Moves the leaves of `value` into `lists`.

    In the text a leaf is the pair of its indices, and a record that of its name and its members.
    """
    if value is None or isinstance(value, (bool, str)):
        return repr(value)
    for record_name, record in RECORDS.items():
        if isinstance(value, record):
            members = {member: getattr(value, member) for member in record._fields}
            text = _flatten_members(members, name + ".", is_written, _WRITTEN_MEMBERS, lists)
            return f"({record_name!r},{text})"
    if isinstance(value, Mapping):
        return _flatten_members(value, name + ".", is_written, (), lists)
    if isinstance(value, (list, tuple)):
        return "[" + ",".join([_flatten(item, name, is_written, lists) for item in value]) + "]"
    if isinstance(value, torch.Tensor):
        if value.requires_grad and torch.is_grad_enabled():
            refuse_gradient(name)
        kind = _OUTPUTS if is_written else _INPUTS
    else:
        kind = _FLOATS if isinstance(value, (float, torch.SymFloat)) else _INTS
    lists[kind].append(value)
    return f"({kind},{len(lists[kind]) - 1})"


def _flatten_members(
    members: Mapping[str, Any],
    prefix: str,
    is_written: bool,
    written: tuple[str, ...],
    lists: list[list[Any]],
) -> str:
    texts = [
        f"{name!r}:{_flatten(value, prefix + name, is_written or name in written, lists)}"
        for name, value in members.items()
    ]
    return "{" + ",".join(texts) + "}"


def trace(operation: str, arguments: Mapping[str, Any]) -> None:
    lists: list[list[Any]] = [[], [], [], []]
    given = {name: value for name, value in arguments.items() if value is not None}
    layout = _flatten_members(given, "", False, _WRITTEN[operation], lists)
    getattr(torch.ops.jitgemm, operation)(layout, *lists)


_parse = functools.lru_cache(maxsize=4096)(ast.literal_eval)


def _fill(layout: Any, lists: tuple[list[Any], ...]) -> Any:
    if isinstance(layout, tuple) and isinstance(layout[0], str):
        return RECORDS[layout[0]](**_fill(layout[1], lists))
    if isinstance(layout, tuple):
        return lists[layout[0]][layout[1]]
    if isinstance(layout, dict):
        return {name: _fill(member, lists) for name, member in layout.items()}
    return [_fill(item, lists) for item in layout] if isinstance(layout, list) else layout


def _run(framework: object, operation: str, layout: str, *lists: list[Any]) -> None:
    getattr(_core, operation)(framework, _fill(_parse(layout), lists), False)


def define_operators(framework: object) -> None:
    for operation in _WRITTEN:
        _library.define(operation + _SCHEMA)  # type: ignore[no-untyped-call]
        run = functools.partial(_run, framework, operation)
        _library.impl(operation, run, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
        torch.library.register_fake(f"jitgemm::{operation}", lambda *_: None, lib=_library)
