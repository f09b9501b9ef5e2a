"""A tensor-parallel MLP and an expert-parallel MoE, each checked against the result of one rank.

    python examples/distributed.py [RANKS]

The ranks share one cache folder, and whichever first needs a kernel compiles it for all.
"""

import os
import sys
import tempfile

import torch
from torch import Tensor, distributed

import jitgemm

TOKENS, HIDDEN, INTER, EXPERTS, TOPK = 24, 256, 512, 8, 2


def random(device: torch.device, *shape: int) -> Tensor:
    """Weights that keep their input's size. Every rank draws the same ones."""
    values: Tensor = torch.randn(shape) / shape[-1] ** 0.5
    return values.to(device, torch.bfloat16)


def mlp(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    # In fp32, so that the ranks' partial sums are rounded only once they have been added.
    return jitgemm.gemm(jitgemm.dual_gemm(x, gate.T, up.T), down.T, out_dtype=torch.float32)


def tensor_parallel_mlp(x: Tensor, rank: int, ranks: int) -> tuple[Tensor, Tensor]:
    """Each rank has some of the intermediate features. Returns all ranks' sum, and one's result."""
    gate, up = random(x.device, 2, INTER, HIDDEN)
    down = random(x.device, HIDDEN, INTER)
    own = slice(INTER * rank // ranks, INTER * (rank + 1) // ranks)
    out = mlp(x, gate[own], up[own], down[:, own])
    distributed.all_reduce(out)
    return out, mlp(x, gate, up, down)


def expert_parallel_moe(x: Tensor, rank: int, ranks: int) -> tuple[Tensor, Tensor]:
    """Each rank has some of the experts, and its map sends the other slots nowhere."""
    router = random(x.device, EXPERTS, HIDDEN)
    w1, w2 = random(x.device, EXPERTS, 2 * INTER, HIDDEN), random(x.device, EXPERTS, HIDDEN, INTER)
    ids, weights = jitgemm.route(jitgemm.gemm(x, router.T), TOPK, renormalize=True)

    own = slice(EXPERTS * rank // ranks, EXPERTS * (rank + 1) // ranks)
    expert_map = torch.full((EXPERTS,), -1, dtype=torch.int32, device=x.device)
    expert_map[own] = torch.arange(own.stop - own.start)
    out = jitgemm.fused_moe(x, w1[own], w2[own], ids, weights, expert_map=expert_map).float()
    distributed.all_reduce(out)
    return out, jitgemm.fused_moe(x, w1, w2, ids, weights).float()


def run(rank: int, ranks: int, meeting_place: str) -> None:
    # Under `jitgemm emulate` the kernels run on the CPU.
    gpus = 0 if "JITGEMM_DRIVER" in os.environ else torch.cuda.device_count()
    device = torch.device("cuda", rank % gpus) if gpus > 0 else torch.device("cpu")
    if gpus > 0:
        torch.cuda.set_device(device)
    backend = "nccl" if gpus >= ranks else "gloo"  # NCCL refuses two ranks on one GPU.
    distributed.init_process_group(backend, meeting_place, world_size=ranks, rank=rank)

    torch.manual_seed(0)
    x = torch.randn(TOKENS, HIDDEN).to(device, torch.bfloat16)
    for layer in (tensor_parallel_mlp, expert_parallel_moe):
        shared, alone = layer(x, rank, ranks)
        # The two differ in where they round to bf16.
        torch.testing.assert_close(shared, alone, rtol=0, atol=2**-7 * alone.abs().max().item())
        if rank == 0:
            print(f"{layer.__name__}: {ranks} ranks over {backend} match one", flush=True)
    counts = jitgemm.statistics()
    print(f"rank {rank} compiled {counts.compiles} kernels and read {counts.disk_hits}", flush=True)
    distributed.destroy_process_group()


def main() -> None:
    ranks = int(sys.argv[1]) if len(sys.argv) > 1 else 2
    with tempfile.TemporaryDirectory() as folder:
        arguments = ranks, f"file://{folder}/ranks"
        torch.multiprocessing.spawn(run, arguments, ranks)  # type: ignore[attr-defined, no-untyped-call]


if __name__ == "__main__":
    main()
