"""A check for each language of a fenced block. Each works in the current folder, and asserts."""

import functools
import itertools
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import prelude
import pytest
from pages import ROOT, anchors_of, links_of

HERE = Path(__file__).parent
BUILD = Path(os.environ["BUILD"])


def run(*command, statuses=(0,), env=None):
    done = subprocess.run(command, env=env, text=True, capture_output=True, timeout=300)
    assert done.returncode in statuses, f"{command}\n{done.stdout}{done.stderr}"
    return done


def check_links(page):
    for link in links_of(page):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), f"{link} leads to no file"
            assert not anchor or anchor in anchors_of(target), f"{link} leads to no heading"


# C and C++. All the blocks of a language share one run of the compiler, each as a function's body.


def compile_together(blocks, header, wrap, compiler, *flags):
    lines = [f'#include "{HERE / header}"']
    for number, block in enumerate(blocks):
        include = r"(?m)^#include.*"
        body = f'#line {block.line} "{block.page}"\n{re.sub(include, "", block.code)}'
        lines += [*re.findall(include, block.code), wrap(block, f"void block_{number}(void)", body)]
    Path("blocks").write_text("\n".join(lines) + "\n", encoding="utf-8")
    run(compiler, *flags, "-fsyntax-only", "-pedantic-errors", f"-I{ROOT}/include", "blocks")


def check_c(*blocks):
    def wrap(block, head, body):
        return f"{head} {{\n{body}}}"

    compile_together(blocks, "prelude.h", wrap, os.environ["CC"], "-xc", "-std=c99")


def check_cpp(*blocks):
    def wrap(block, head, body):
        # Any declaration would compile, so each must also have the type of the real function.
        real = r"{ struct Page { static \1 f\3 {} }; decltype(&Page::f) real = jitgemm::\2; }"
        body = re.sub(r"(?m)^(void) (\w+)(\(.*\));", real, body)
        namespace = block.page.stem.lower().replace("-", "_")
        return f"namespace {namespace} {{ {head} {{\n{body}}} }}"

    compile_together(blocks, "prelude.hpp", wrap, os.environ["CXX"], "-xc++", "-std=c++20")
    for block in blocks:
        for problem in re.findall(r'R"\((\{.*?\})\)"', block.code, re.DOTALL):
            check_json(block._replace(code=problem))


# The command, and the scripts that use it.


def jitgemm(*words, statuses=(0,)):
    """With the real NVRTC, a cache of its own, and no driver even beside a GPU."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("JITGEMM_")}
    env |= {"JITGEMM_DRIVER": f"{Path.cwd()}/absent", "JITGEMM_CACHE_DIR": f"{Path.cwd()}/cache"}
    return run(BUILD / "bin/jitgemm", *words, statuses=statuses, env=env)


def check_jitgemm(words):
    subcommand = words[0]
    if subcommand in ("source", "explain", "prewarm") and "--target" not in words:
        words = [*words, "--target", "h100"]
    if "--help" in words or "--list" in words:
        jitgemm(*words)
    elif subcommand == "prewarm":
        # This plans every problem, but compiles none.
        report = json.loads(jitgemm(*words, "--check", "--json", statuses=(0, 1)).stdout)
        assert report["failed"] == 0, report
    elif subcommand in ("bench", "tune"):
        # They read their flags and problems before they look for a GPU.
        assert "JITGEMM_DRIVER" in jitgemm(*words, statuses=(1,)).stderr
    elif subcommand == "doctor":
        jitgemm(*words, statuses=(1,))
    elif subcommand == "emulate":
        start = words.index("--") + 1
        is_example = words[start].startswith(f"{BUILD}/bin/example_")
        jitgemm(*(words if is_example else [*words[:start], "true"]))
    else:
        jitgemm(*words)


@functools.cache
def words_in_sources():
    folders = (".ci", "benchmarks", "cmake", "python", "src", "tests", "tools")
    files = [
        ROOT / "CMakeLists.txt",
        *(one for name in folders for one in ROOT.glob(f"{name}/**/*")),
    ]
    files = [one for one in files if one.is_file() and HERE not in one.parents]
    return {word for one in files for word in re.findall(r"\w+", one.read_text("latin-1"))}


def check_variables(code):
    for name in re.findall(r"JITGEMM_\w+", code):
        assert name in words_in_sources(), f"nothing reads {name}"


def expand(word):
    """Finds what a word names in the repository or the build. Any other word stays as it is."""
    first, slash, rest = word.removeprefix("./").partition("/")
    if first == "build" and rest.startswith("bin/"):
        # Some programs are built only on request.
        assert (BUILD / rest).exists() or Path(rest).name in words_in_sources(), f"no {word}"
        return [str(BUILD / rest)]
    if slash and first and not first.startswith("build") and (ROOT / first).is_dir():
        paths = sorted(map(str, ROOT.glob(f"{first}/{rest}")))
        assert paths, f"no {word}"
        return paths
    return [word]


def commands_of(script):
    """The words of each simple command, without its variables and redirections."""
    script = re.sub(r"\$\(.*?\)", "substituted", script.replace("\\\n", " "))
    for line in script.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for is_operator, words in itertools.groupby(lexer, lambda word: not word.strip("&|;")):
            words = itertools.dropwhile(re.compile(r"\w+=").match, words)
            words = list(itertools.takewhile(lambda word: word.strip("<>&"), words))
            if words and not is_operator:
                yield words


def check_sh(block):
    """Only `jitgemm` is run. Other programs may install, build or need a GPU."""
    run("bash", "-n", "-c", block.code)
    check_variables(block.code)
    for command in commands_of(block.code):
        program, *words = (path for word in command for path in expand(word))
        if Path(program).name == "jitgemm":
            check_jitgemm(words)


def check_dockerfile(block):
    check_variables(block.code)
    for script in re.findall(r"(?m)^RUN (.*)", block.code.replace("\\\n", " ")):
        check_sh(block._replace(code=script))


def check_json(block):
    Path("block.json").write_text(block.code, encoding="utf-8")
    check_jitgemm(["prewarm", "block.json"])


def check_cmake(block):
    start = "cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\nadd_executable(app app.cpp)\n"
    Path("CMakeLists.txt").write_text(start + block.code, encoding="utf-8")
    Path("app.cpp").touch()
    run(os.environ["CMAKE"], "-S", ".", "-B", "build", "-DCMAKE_CXX_COMPILER_WORKS=ON")


def check_python(block):
    # The blank lines give a traceback the page's line numbers.
    code = compile("\n" * (block.line - 1) + block.code, block.page, "exec")
    with pytest.MonkeyPatch.context() as monkeypatch:
        prelude.fit_to_emulator(monkeypatch)
        exec(code, prelude.names())


CHECKS = {
    "c": check_c,
    "cmake": check_cmake,
    "cpp": check_cpp,
    "dockerfile": check_dockerfile,
    "json": check_json,
    "python": check_python,
    "sh": check_sh,
    "text": lambda block: None,  # Printed output, a synopsis or a tree of files.
}


def check(block):
    assert block.language in CHECKS, f"the language '{block.language}' is not one of {[*CHECKS]}"
    CHECKS[block.language](block)
