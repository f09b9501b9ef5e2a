"""Checks every fenced block and relative link of the docs.

A fragment may use the variables of the preludes, and the files in files/. Add to them as needed.
"""

import shutil

import pytest
from checks import CHECKS, HERE, check, check_links
from pages import PAGES, ROOT, blocks_of

import jitgemm

BLOCKS = [block for page in PAGES for block in blocks_of(page)]
COMPILED = ("c", "cpp")


@pytest.fixture(autouse=True)
def _in_temporary_folder(tmp_path, monkeypatch):
    shutil.copytree(HERE / "files", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("language", COMPILED)
def test_compiled_blocks(language):
    blocks = [block for block in BLOCKS if block.language == language]
    assert blocks
    CHECKS[language](*blocks)


@pytest.mark.parametrize("block", [one for one in BLOCKS if one.language not in COMPILED], ids=str)
def test_block(block):
    check(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    check_links(page)


@pytest.mark.parametrize(
    ("language", "code", "complaint"),
    [
        ("", "words", "the language ''"),
        ("rust", "fn main() {}", "the language 'rust'"),
        ("c", "jitgemm_launch launch = {.straem = stream};", r"page\.md:4:.*straem"),
        ("cpp", "jitgemm::Gemm product{.output = {}};", r"page\.md:4:.*output"),
        ("cpp", "void gemm(const jitgemm::Gemm& operation);", r"page\.md:4:.*error"),
        ("cmake", "find_package(jitgemm 0.0 REQUIRED)", "requested version"),
        ("json", '{"m": 1, "n": 8, "k": 8, "dtype": "bf61"}', "Did you mean"),
        ("python", "jitgemm.gemm(x, w.T, activaton='gelu')", "unexpected keyword"),
        ("python", "jitgemm.gemm(x, w)", "their K is"),
        ("sh", "true && A=b jitgemm explian gemm", "has no command"),
        ("sh", "jitgemm bench gemm --m 1 --n 8 \\\n  --k 8 --fast > log", "has no flag"),
        (
            "sh",
            "jitgemm prewarm gemm --m 1 --n 8 --k 8 --engine wgmma --target a100",
            "'failed': 1",
        ),
        ("sh", "tools/absent.sh", "no tools/absent.sh"),
        ("sh", "build/bin/example_absent", "no build/bin/example_absent"),
        ("dockerfile", "ENV JITGEMM_CACHE_FOLDER=/opt", "nothing reads"),
        ("dockerfile", "RUN jitgemm prewarm --model config.json --tp 5", "cannot|divi"),
    ],
)
def test_a_wrong_example_fails(tmp_path, language, code, complaint):
    page = tmp_path / "page.md"
    page.write_text(f"# Page\n\n```{language}\n{code}\n```\n")
    (block,) = blocks_of(page)
    with pytest.raises((AssertionError, TypeError, jitgemm.Error), match=complaint):
        check(block)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("[a](absent.md)", "no file"), ("[`a`](page.md#pages)", "no heading"), ("```sh", "a fence")],
)
def test_a_wrong_page_fails(tmp_path, text, complaint):
    page = tmp_path / "page.md"
    page.write_text(f"# Page\n\n[This one](#page) is right.\n{text}\n")
    with pytest.raises(AssertionError, match=complaint):
        check_links(page)
