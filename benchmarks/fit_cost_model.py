"""Fits the GEMM cost model to the output of `jitgemm bench --candidates N --json`. It needs SciPy.

Every fifth problem is left out of the fit, to judge it by.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path
from typing import Any

import numpy
from numpy.typing import NDArray
from scipy.optimize import least_squares

ROOT = Path(__file__).parent.parent
HEADER = ROOT / "src/ops/gemm/calibration.hpp"
#: A member's value, or one of a StoreCost's two.
COEFFICIENT = re.compile(r"(?:(?<== )|(?<=\{)|(?<=\d, ))\d[\d.e-]*(?=;|,|\};)")
PRODUCTS = ("gemm", "grouped_gemm", "dual_gemm")
#: An error that all of a problem's candidates share changes no choice, so it counts for less.
SHARED_ERROR_WEIGHT = 0.2
#: What holds a coefficient near its old value where the timings say little of it.
CHANGE_WEIGHT = 0.3
LARGEST_CHANGE = 10

Vector = NDArray[numpy.float64]


class Model:
    """The errors of the library's own formulas, for the candidates of some problems."""

    def __init__(self, program: Path, rows: list[dict[str, Any]]) -> None:
        timed = [[one for one in row["candidates"] if "us" in one] for row in rows]
        self.times = [numpy.log([one["us"] for one in candidates]) for candidates in timed]
        self.process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.send(
            [
                row["problem"] | {"config": one["config"]}
                for row, candidates in zip(rows, timed, strict=True)
                for one in candidates
            ]
        )

    def send(self, values: list[Any]) -> None:
        print(json.dumps(values), file=self.process.stdin, flush=True)

    def predict(self, coefficients: Vector) -> list[Vector]:
        """The logarithms of each problem's predicted times."""
        self.send(coefficients.tolist())
        assert self.process.stdout is not None
        if not (answer := self.process.stdout.readline()):
            raise SystemExit(self.process.wait())
        ends = numpy.cumsum([len(times) for times in self.times])
        return numpy.split(numpy.log(json.loads(answer)), ends[:-1])

    def errors(self, coefficients: Vector) -> Vector:
        pairs = zip(self.predict(coefficients), self.times, strict=True)
        errors = [predicted - times for predicted, times in pairs]
        return numpy.concatenate([one - (1 - SHARED_ERROR_WEIGHT) * one.mean() for one in errors])

    def judge(self, coefficients: Vector) -> str:
        pairs = list(zip(self.predict(coefficients), self.times, strict=True))
        error = numpy.concatenate([predicted - times for predicted, times in pairs])
        losses = [times[predicted.argmin()] - times.min() for predicted, times in pairs]
        return (
            f"times are {numpy.sqrt(numpy.mean(error**2)):.1%} off; the choice loses "
            f"{numpy.expm1(numpy.mean(losses)):.1%}, and {numpy.expm1(max(losses)):.1%} at worst"
        )


def fit(model: Model, old: Vector) -> Vector:
    def residuals(change: Vector) -> Vector:
        return numpy.concatenate([model.errors(old * numpy.exp(change)), CHANGE_WEIGHT * change])

    bound = numpy.log(LARGEST_CHANGE)
    change = least_squares(residuals, numpy.zeros_like(old), bounds=(-bound, bound), max_nfev=40).x
    return numpy.array([float(f"{value:.3g}") for value in old * numpy.exp(change)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/cost_model")
    parser.add_argument("--write", action="store_true", help=f"puts the fit into {HEADER.name}")
    arguments = parser.parse_args()
    lines = [line for path in arguments.results for line in path.read_text().splitlines()]
    rows = [json.loads(line) for line in lines if line.strip()]
    rows = [row for row in rows if "default_over_best" in row and row["problem"]["op"] in PRODUCTS]
    if not rows:
        parser.error("no product in those files has timed candidates")
    fitted = Model(arguments.program, [row for i, row in enumerate(rows) if i % 5 != 0])
    left_out = Model(arguments.program, rows[::5])

    text = HEADER.read_text()
    old = numpy.array([float(number) for number in COEFFICIENT.findall(text)])
    new = fit(fitted, old)
    for name, model in (("fitted", fitted), ("left out", left_out)):
        print(f"{name}, before: {model.judge(old)}\n{name}, after:  {model.judge(new)}")
    if arguments.write:
        values = iter(new)
        HEADER.write_text(COEFFICIENT.sub(lambda _: f"{next(values):g}", text))


if __name__ == "__main__":
    main()
