import re
from pathlib import Path

from support import python

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_two_ranks_match_one_and_compile_each_kernel_once(tmp_path):
    printed = python(EXAMPLES / "distributed.py", JITGEMM_CACHE_DIR=str(tmp_path))
    assert printed.count("match one") == 2
    first, second = (
        list(map(int, one)) for one in re.findall(r"compiled (\d+) kernels and read (\d+)", printed)
    )
    assert first[0] + second[0] == sum(first) == sum(second) > 0
