"""JITGEMM_COMPAT puts the layers under the peers' names, in interpreters that the tests start."""

import importlib.util
import os
import textwrap
from pathlib import Path

import pytest
from support import python

import jitgemm

SITE = Path(jitgemm.__file__).parents[1]
PRELUDE = """
import importlib.util, sys, warnings

def is_ours(function):
    return function.__module__.startswith("jitgemm.compat")
"""

DEEP_GEMM = {
    "__init__.py": """
        def fp8_gemm_nt(*arguments, **keywords): return "peer"
        def transform_sf_into_required_layout(*arguments): return "peer"
        def fp8_mqa_logits(): return "peer"
        told = []
        def set_pdl(value): told.append(value)
        from .utils import *
    """,
    "utils/__init__.py": "from .layout import *",
    "utils/layout.py": "def get_tma_aligned_size(x, element_size): return 'peer'",
    "mega.py": "name = 'peer'",
}
FLASH_MLA = """
    class FlashMLASchedMeta: pass
    def get_mla_metadata(*arguments): return "peer's schedule", None
    def flash_mla_with_kvcache(*arguments, **keywords): return "peer"
    def flash_mla_sparse_fwd(): return "peer"
"""


def under(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def without(*peers):
    return pytest.mark.skipif(
        any(map(importlib.util.find_spec, peers)),
        reason=f"needs {' and '.join(peers)} to be absent",
    )


@pytest.fixture
def run(tmp_path):
    def run(script, files=None, switch="1"):
        files = {
            # A .pth file counts only in a site directory, and PYTHONPATH does not make one.
            "sitecustomize.py": f"import site; site.addsitedir({str(SITE)!r})",
            "main.py": PRELUDE + textwrap.dedent(script),
            **(files or {}),
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            for folder in Path(name).parents[:-1]:
                (tmp_path / folder / "__init__.py").touch()
            (tmp_path / name).write_text(textwrap.dedent(text))
        path = os.pathsep.join(filter(None, [str(tmp_path), os.getenv("PYTHONPATH")]))
        return python(tmp_path / "main.py", PYTHONPATH=path, JITGEMM_COMPAT=switch)

    return run


@pytest.mark.parametrize("switch", ["", "0", " Off "])
def test_off_changes_nothing(run, switch):
    script = """
        import deep_gemm
        assert deep_gemm.fp8_gemm_nt() == "peer"
        assert "jitgemm" not in sys.modules
    """
    run(script, under("deep_gemm", DEEP_GEMM), switch)


def test_other_programs_do_not_load_the_library(run):
    run("""
        import json
        assert "_jitgemm_switch" in sys.modules
        assert not {"jitgemm", "torch"} & sys.modules.keys()
    """)


def test_a_bad_value_is_reported_at_the_first_covered_import(run):
    script = """
        try:
            import flash_mla
        except RuntimeError as error:
            print(error)
    """
    assert "JITGEMM_COMPAT is 'maybe'" in run(script, switch="maybe")


@without("deep_gemm", "flash_mla", "vllm", "sgl_kernel")
def test_with_no_peer_other_names_are_absent(run):
    run("""
        assert importlib.util.find_spec("deep_gemm")
        import deep_gemm, flash_mla
        from deep_gemm.testing.numeric import calc_diff
        from deep_gemm.utils.layout import get_mn_major_tma_aligned_tensor
        from flash_mla.flash_mla_interface import FlashMLASchedMeta

        assert is_ours(deep_gemm.fp8_gemm_nt) and is_ours(deep_gemm.utils.math.ceil_div)
        assert isinstance(flash_mla.get_mla_metadata()[0], FlashMLASchedMeta)
        assert not hasattr(deep_gemm, "fp8_mqa_logits")
        assert not hasattr(flash_mla, "flash_mla_sparse_fwd")
        for name in "deep_gemm.mega", "vllm", "sgl_kernel":
            assert importlib.util.find_spec(name) is None
    """)


def test_what_is_not_covered_goes_to_the_peer(run):
    script = """
        import pytest, torch, jitgemm
        import deep_gemm.mega

        assert deep_gemm.fp8_mqa_logits() == deep_gemm.mega.name == "peer"
        assert is_ours(deep_gemm.bf16_gemm_nt)
        for module in deep_gemm, deep_gemm.utils, deep_gemm.utils.layout:
            assert module.get_tma_aligned_size(5, 4) == 8

        deep_gemm.set_pdl(False)
        assert deep_gemm.told == [False] and not deep_gemm.get_pdl()

        fp4 = torch.zeros(1, 64, dtype=torch.int8), torch.ones(1, 1)
        with pytest.warns(UserWarning, match="the peer's fp8_gemm_nt is used.*fp4") as caught:
            assert [deep_gemm.fp8_gemm_nt(fp4, fp4, None) for _ in range(2)] == ["peer"] * 2
        assert len(caught) == 1
        assert deep_gemm.transform_sf_into_required_layout(fp4[1], 1, 32, (1, 32)) == "peer"
        with pytest.raises(jitgemm.Error, match="recipe"):
            deep_gemm.fp8_gemm_nt(fp4, fp4, None, recipe=(1, 128))
    """
    run(script, under("deep_gemm", DEEP_GEMM))


def test_a_peer_that_fails_to_import_is_replaced(run):
    script = """
        with warnings.catch_warnings(record=True) as caught:
            import deep_gemm
        assert any("no toolkit" in str(warning.message) for warning in caught)
        assert is_ours(deep_gemm.fp8_gemm_nt) and is_ours(deep_gemm.utils.layout.get_tma_aligned_size)
        assert not hasattr(deep_gemm, "fp8_mqa_logits")
    """
    broken = textwrap.dedent(DEEP_GEMM["__init__.py"]) + "assert False, 'no toolkit'"
    run(script, under("deep_gemm", DEEP_GEMM | {"__init__.py": broken}))


@without("deep_gemm")
def test_vllm(run):
    script = """
        from vllm.v1.attention.ops import flashmla
        import deep_gemm, vllm.third_party.deep_gemm as vendored

        assert deep_gemm is vendored
        assert is_ours(deep_gemm.fp8_gemm_nt) and deep_gemm.fp8_mqa_logits() == "peer"

        assert is_ours(flashmla.flash_mla_with_kvcache)
        assert flashmla.is_flashmla_dense_supported() == (True, None)
        assert flashmla.is_flashmla_sparse_supported() == (False, "not built")
        assert flashmla.get_mla_metadata()[0].tile_scheduler_metadata is None
        assert importlib.util.find_spec("vllm.attention.ops.flashmla") is None
    """
    wrapper = """
        def is_flashmla_dense_supported(): return False, "not built"
        is_flashmla_sparse_supported = is_flashmla_dense_supported
        def get_mla_metadata(*arguments): raise RuntimeError("not built")
        flash_mla_with_kvcache = get_mla_metadata
    """
    files = {"vllm/v1/attention/ops/flashmla.py": wrapper, "vllm/attention/ops/other.py": ""}
    run(script, files | under("vllm/third_party/deep_gemm", DEEP_GEMM))


def test_sglang(run):
    script = """
        import inspect
        from sgl_kernel import flash_mla

        decode = flash_mla.flash_mla_with_kvcache
        assert is_ours(decode)
        assert list(inspect.signature(decode).parameters)[9:11] == ["descale_q", "descale_k"]
        assert flash_mla.flash_mla_sparse_fwd() == "peer"
        # A call that goes on to the peer needs the peer's schedule.
        assert not is_ours(flash_mla.FlashMLASchedMeta)
        assert flash_mla.get_mla_metadata()[0] == "peer's schedule"
        with warnings.catch_warnings(record=True) as caught:
            assert decode(None, None, None, None, 512, extra_k_cache=1) == "peer"
        assert "the peer's flash_mla_with_kvcache is used" in str(caught[0].message)
    """
    run(script, {"sgl_kernel/flash_mla.py": FLASH_MLA})


@pytest.mark.parametrize("switch", ["1", ""], ids=["variable", "enable"])
def test_a_spawned_worker_computes_with_the_layers(run, switch):
    script = f"""
        import multiprocessing, os
        from concurrent.futures import ProcessPoolExecutor
        import deep_gemm

        def work():
            import torch
            device = "cpu" if "JITGEMM_DRIVER" in os.environ else "cuda"
            a, d = torch.ones(2, 16, 16, dtype=torch.bfloat16, device=device)
            deep_gemm.bf16_gemm_nt(a, a, d)
            return d.unique().tolist()

        if __name__ == "__main__":
            if {not switch}:
                import jitgemm.compat
                jitgemm.compat.enable()
            assert is_ours(deep_gemm.fp8_gemm_nt)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                assert pool.submit(work).result() == [16]
    """
    run(script, under("deep_gemm", DEEP_GEMM), switch)


@without("deep_gemm")
def test_without_pytorch_the_switch_does_nothing(run):
    run("""
        sys.modules["torch"] = None
        assert importlib.util.find_spec("deep_gemm") is None
    """)
