"""Multi-head latent attention for decoding, over a paged cache."""

from jitgemm._frameworks import framework_of, refuse_beside, result_type, shape_of
from jitgemm._types import Array, ArrayT, DType, Error, Options, Scalar

_USUAL_LATENT = 512


def mla_decode(
    q: ArrayT,
    cache: Array,
    page_table: Array | None = None,
    lengths: Array | None = None,
    *,
    latent: int | None = None,
    scale: float | None = None,
    causal: bool = True,
    indices: Array | None = None,
    index_counts: Array | None = None,
    sinks: Array | None = None,
    q_scale: Scalar | None = None,
    cache_scale: Scalar | None = None,
    splits: int = 0,
    out: ArrayT | None = None,
    out_dtype: DType = None,
    lse: ArrayT | None = None,
    options: Options | None = None,
) -> tuple[ArrayT, ArrayT]:
    """Returns the output [batch, queries, heads, latent] and the lse [batch, heads, queries].

    `q` is [batch, queries, heads, latent + rope]. `latent` is the last size of `out`, or else 512.
    A row that sees no key gets zeros, and an lse of minus infinity.
    """
    framework = framework_of(q, "q")
    batch, queries, heads = shape_of(q, "q", "batch, queries, heads, latent + rope")[:3]
    if out is None:
        shape = (batch, queries, heads, _USUAL_LATENT if latent is None else max(latent, 0))
        out = framework.empty(q, shape, result_type(q, out_dtype))
    elif out_dtype is not None:
        refuse_beside("out", "out_dtype")
    elif latent is not None and out.shape[-1:] != (latent,):
        raise Error(f"latent is {latent}, but out has shape {list(out.shape)}")
    if lse is None:
        lse = framework.empty(q, (batch, heads, queries), "f32")
    arguments: dict[str, object] = {
        "q": q,
        "cache": cache,
        "page_table": page_table,
        "lengths": lengths,
        "out": out,
        "lse": lse,
        "scale": scale,
        "causal": causal,
        "indices": indices,
        "index_counts": index_counts,
        "sinks": sinks,
        "q_scale": q_scale,
        "cache_scale": cache_scale,
        "splits": splits,
        "options": options,
    }
    framework.launch("mla_decode", arguments)
    return out, lse


def mla_append(
    latent: Array,
    rope: Array | None,
    slots: Array,
    cache: Array,
    *,
    cache_scale: Scalar | None = None,
    options: Options | None = None,
) -> None:
    """Writes each token's key into `cache`, at its slot: page * page size + offset."""
    arguments: dict[str, object] = {
        "latent": latent,
        "rope": rope,
        "slots": slots,
        "cache": cache,
        "cache_scale": cache_scale,
        "options": options,
    }
    framework_of(latent, "latent").launch("mla_append", arguments)
