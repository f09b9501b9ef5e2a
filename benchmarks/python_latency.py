"""The host time of a warm call from Python, beside that of torch.mm."""

import statistics
import time
from collections.abc import Callable

import torch

import jitgemm

# Few enough that the stream's queue never fills, which would make a call wait for the GPU.
CALLS, ROUNDS = 200, 101
M, N, K = 2048, 2048, 512


def microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    a, w = (torch.randn(rows, K, dtype=torch.bfloat16, device="cuda") for rows in (M, N))
    b, out = w.T, a.new_empty(M, N)
    contenders: dict[str, Callable[[], object]] = {
        "jitgemm.gemm(a, b, out=out)": lambda: jitgemm.gemm(a, b, out=out),
        "torch.mm(a, b, out=out)": lambda: torch.mm(a, b, out=out),
        "jitgemm.gemm(a, b)": lambda: jitgemm.gemm(a, b),
        "torch.mm(a, b)": lambda: torch.mm(a, b),
    }
    rounds = [[microseconds(call) for call in contenders.values()] for _ in range(ROUNDS)]
    for name, times in zip(contenders, zip(*rounds, strict=True), strict=True):
        print(f"{name:30}{statistics.median(times):6.2f} us")


if __name__ == "__main__":
    main()
