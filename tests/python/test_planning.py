"""Plans, source, prewarming and the command."""

import json

import numpy
import pytest
import torch
from support import DEVICE, python

import jitgemm

PROBLEM = {"m": 8, "n": 64, "k": 64}


def test_a_plan_says_what_the_command_says():
    plan = jitgemm.plan({"m": numpy.int64(8), "n": 64, "k": 64, "dtype": torch.float16}, "a100")
    flags = "--m 8 --n 64 --k 64 --dtype f16 --target a100"
    told = json.loads(python("-m", "jitgemm", "explain", "gemm", "--json", *flags.split()))
    assert json.loads(plan.problem) == told["problem"]
    assert (plan.config, plan.target) == (told["config"], "sm_80:108")
    assert plan.workspace_bytes == told["workspace_bytes"]
    assert plan.config in plan.describe()
    assert jitgemm.source(plan.problem, "a100") == python(
        "-m", "jitgemm", "source", "gemm", *flags.split()
    )


def test_the_command_is_told_where_it_lies():
    script = "import os, jitgemm.__main__ as m; os.execv = lambda p, a: print(a[0] == p); m.main()"
    assert python("-c", script).strip() == "True"


def test_standalone_source_includes_nothing():
    name = jitgemm.plan(PROBLEM, "h100").kernels[-1].name
    assert '#include "' in jitgemm.source(PROBLEM, "h100")
    standalone = jitgemm.source(PROBLEM, "h100", emit="standalone")
    assert name in standalone
    assert '#include "' not in standalone


def test_bad_problems_are_named(tmp_path):
    with pytest.raises(jitgemm.Error, match="bf61"):
        jitgemm.plan(PROBLEM | {"dtype": "bf61"}, "h100")
    with pytest.raises(jitgemm.Error, match=r"none\.jsonl") as caught:
        jitgemm.prewarm(str(tmp_path / "none.jsonl"), "h100")
    assert caught.value.code == "io_failed"
    python("-m", "jitgemm", "explain", "--no-such-flag", status=2)


def test_prewarming_spares_later_calls_their_compiles(tmp_path):
    file = tmp_path / "problems.jsonl"
    file.write_text(json.dumps(PROBLEM | {"dtype": "f16"}))
    script = f"""
import jitgemm, torch
problems = [{str(file)!r}, {{"m": range(1, 4), "n": 64, "k": 64}}]
missing = jitgemm.prewarm(problems, check_only=True).missing
report = jitgemm.prewarm(problems, load=True)
assert report.compiled == report.kernels == len(missing) == jitgemm.statistics().compiles
assert (report.problems, report.failed, report.missing) == (4, [], [])
for rows, dtype in ((8, torch.float16), (2, torch.bfloat16)):
    x = torch.ones(64, 64, dtype=dtype, device={DEVICE!r})
    print(jitgemm.gemm(x[:rows], x.T)[0, 0].item(), jitgemm.statistics().compiles - report.compiled)
"""
    assert python("-c", script, JITGEMM_CACHE_DIR=str(tmp_path)).split() == ["64.0", "0"] * 2


def test_results_show_what_they_hold():
    planned = jitgemm.plan({"m": 16, "n": 64, "k": 64}, "h100")
    assert repr(planned).endswith(f"config={planned.config!r})")
    assert repr(jitgemm.statistics()).startswith("Statistics(compiles=")


@pytest.mark.parametrize("is_named", [False, True])
def test_works_without_a_home(tmp_path, is_named):
    script = f"""
import os
for name in ("HOME", "XDG_CACHE_HOME", "JITGEMM_CACHE_DIR"):
    os.environ.pop(name, None)
if {is_named}:
    os.environ["JITGEMM_CACHE_DIR"] = {str(tmp_path)!r}
import jitgemm, torch
x = torch.ones(64, 64, dtype=torch.bfloat16, device={DEVICE!r})
print(jitgemm.gemm(x, x.T)[0, 0].item())
"""
    assert python("-c", script).split() == ["64.0"]
    assert any(tmp_path.rglob("*.entry")) == is_named


def test_a_child_forked_after_prewarming_can_use_the_gpu():
    script = f"""
import os, jitgemm, torch
assert jitgemm.__version__
jitgemm.prewarm([{PROBLEM}], "h100")
if os.fork() == 0:
    x = torch.ones(64, 64, dtype=torch.bfloat16, device={DEVICE!r})
    os._exit(int(jitgemm.gemm(x, x.T)[0, 0].item()))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert python("-c", script).split() == ["64"]


def test_numpys_types_and_arrays_describe_a_problem():
    assert (
        json.loads(jitgemm.plan(PROBLEM | {"dtype": numpy.int8}, "h100").problem)["dtype"] == "i8"
    )
    sizes = PROBLEM | {"m": numpy.array([1, 2, 5])}
    assert jitgemm.prewarm(sizes, "h100", check_only=True).problems == 3
    assert jitgemm.prewarm(PROBLEM, "h100", max_tokens=9, check_only=True).problems == 9


def test_arguments_that_change_no_result_reach_the_problem(tmp_path):
    script = f"""
import contextlib, jitgemm, torch
from jitgemm import Options

def ones(*shape, dtype=torch.bfloat16):
    return torch.ones(shape, device={DEVICE!r}).to(dtype)

def call(function, *operands, **keywords):
    with contextlib.suppress(jitgemm.Error):  # It is recorded before its kernel is missed.
        function(*operands, **keywords)

x, w, ids = ones(64, 64), ones(2, 64, 64), ones(64, 1, dtype=torch.int32)
x8 = x.to(torch.float8_e4m3fn)
call(jitgemm.gemm, x8, x8.T, options=Options(fast_accumulation=True, constant_weights=True))
call(jitgemm.gemm, x, x, options=Options(max_sms=3, batch_invariant=True, dependent_launch=False))
call(jitgemm.grouped_gemm, x, w, ids[:2, 0], "offsets", expected_rows=5)
call(jitgemm.dual_gemm, x, x, x, round_products=True)
call(jitgemm.fused_moe, x, w, w, ids, ids.float(), gating="gate_only", interleave=False)
call(jitgemm.fused_moe, x, w, w, ids, ids.float(), gating="gate_only", sequence=[1, 2, 124])
call(jitgemm.mla_decode, ones(1, 1, 4, 576), ones(2, 16, 576), ids[:1], ids[0], splits=2)
"""
    record = tmp_path / "record.jsonl"
    settings = {"RECORD": record, "CACHE_DIR": tmp_path / "cache", "CACHE_ONLY": 1}
    python("-c", script, **{f"JITGEMM_{name}": str(value) for name, value in settings.items()})
    wanted = [
        {"fast_accumulation": True, "constant_weights": True},
        {"max_sms": 3, "batch_invariant": True, "dependent_launch": False},
        {"rows": 5},
        {"round_products": True},
        {"interleave": "off"},
        {"sequence": "1,2,124"},
        {"splits": 2},
    ]
    for line, keys in zip(record.read_text().splitlines(), wanted, strict=True):
        assert {key: json.loads(line).get(key) for key in keys} == keys
