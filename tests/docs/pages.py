"""Reads the fenced blocks, links and anchors of Markdown pages."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), ROOT / "jit_cache/README.md"]
_FENCED = re.compile(r"^( *)(`{3,}|~{3,})([^\n]*)\n(.*?)^ *\2 *$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    page: Path
    line: int  #: Of its first line of code.
    language: str
    code: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    for found in _FENCED.finditer(text):
        indent, _, language, code = found.groups()
        line = text.count("\n", 0, found.start(4)) + 1
        yield Block(page, line, language.strip(), re.sub(f"(?m)^{indent}", "", code))


def _prose_of(page):
    prose = _FENCED.sub("", page.read_text(encoding="utf-8"))
    assert not re.search(r"(?m)^[ >]*(```|~~~)", prose), f"{page} has a fence that is not a block's"
    return prose


def links_of(page):
    prose = re.sub(r"(`+).*?\1", "", _prose_of(page))
    return re.findall(r"\]\(([^)\s]+)", prose) + re.findall(r"(?m)^\[[^]]+\]: *(\S+)", prose)


def anchors_of(page):
    """As GitHub makes them: a heading that comes again gets a number."""
    headings = re.findall(r"(?m)^#+ +(.*?) *$", _prose_of(page))
    names = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
    return {
        f"{name}-{names[:i].count(name)}" if name in names[:i] else name
        for i, name in enumerate(names)
    }
