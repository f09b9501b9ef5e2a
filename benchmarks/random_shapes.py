"""Prints a problem file of seeded random products, for fitting and judging the cost model."""

import argparse
import json
import random

MOST_FLOPS, MOST_BYTES, LEAST_BYTES = 3e11, 4e8, 1e6


def size(dice: random.Random, lowest: int, highest: int, step: int) -> int:
    """A multiple of `step` whose logarithm is uniform."""
    value: float = lowest * (highest / lowest) ** dice.random()
    return max(round(value / step), 1) * step


def single(dice: random.Random) -> tuple[int, int, int, int]:
    step = dice.choice([8, 64, 128, 256])
    return 1, size(dice, 1, 8192, 1), size(dice, 256, 32768, step), size(dice, 256, 16384, step)


def batched(dice: random.Random) -> tuple[int, int, int, int]:
    m, n, k = (size(dice, 32, 1024, dice.choice([1, 8, 32, 64])) for _ in range(3))
    return size(dice, 4, 1024, 1), m, n, k


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--dtype", default="bf16")
    parser.add_argument("--batched", action="store_true")
    arguments = parser.parse_args()
    dice = random.Random(arguments.seed)
    for _ in range(arguments.count):
        while True:
            batch, m, n, k = (batched if arguments.batched else single)(dice)
            moved = 2 * batch * (m * k + n * k + m * n)
            if 2 * batch * m * n * k <= MOST_FLOPS and LEAST_BYTES <= moved <= MOST_BYTES:
                break
        sizes = ({"batch": batch} if arguments.batched else {}) | {"m": m, "n": n, "k": k}
        layout = dice.choice(["nt", "nt", "nn"])
        print(json.dumps({"op": "gemm", **sizes, "dtype": arguments.dtype, "layout": layout}))


if __name__ == "__main__":
    main()
