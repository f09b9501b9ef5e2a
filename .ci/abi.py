"""abi.py HEADER BASELINE [--record]: fails if the C header breaks the ABI in the baseline.

The baseline has a line for each fact that a compiled program relies on, as libabigail reads it from
the compiler's debug information. A change is compatible if every line still holds. abidiff is not
used, since letting it pass a member that is appended also hides other changes to that struct.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

BITS_IN_A_BYTE = 8
PREFIX = "jitgemm_"
# Debug information omits functions that are only declared, so each gets a variable of its type.
FUNCTION_PREFIX = "function_"


def read_header(header: Path) -> Element:
    functions = re.findall(r"^JITGEMM_API\s[^;(]*?(\w+)\(", header.read_text(), re.MULTILINE)
    source = "".join(f"__typeof__({name})* {FUNCTION_PREFIX}{name};\n" for name in functions)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "header.so")
        # Padding is an error, since an older library would take its bytes for members that are set.
        flags = ["-std=c99", "-Werror=padded", "-g", "-fno-eliminate-unused-debug-types", "-shared"]
        compiler = [os.environ.get("CC", "cc"), *flags, "-include", str(header), "-x", "c", "-"]
        if subprocess.run(
            [*compiler, "-o", library], input=source.encode(), check=False
        ).returncode:
            sys.exit(f"error: {header} must compile as C99, with no padding in any struct")
        return ElementTree.fromstring(
            subprocess.check_output(["abidw", "--load-all-types", library])
        )


class Interface:
    def __init__(self, corpus: Element) -> None:
        self.corpus = corpus
        self.types = {node.attrib["id"]: node for node in corpus.iter() if "id" in node.attrib}

    def type_of(self, node: Element) -> Element:
        return self.types[node.attrib["type-id"]]

    def spell(self, node: Element) -> str:
        if node.tag == "function-type":
            parameters = ", ".join(self.spell(each) for each in node.findall("parameter"))
            return f"{self.spell(node.findall('return')[0])}({parameters})"
        if node.tag in ("type-decl", "typedef-decl", "class-decl", "enum-decl", "union-decl"):
            return node.attrib["name"]
        inner = self.spell(self.type_of(node))
        if node.tag == "pointer-type-def":
            return inner + "*"
        if node.tag == "qualified-type-def":
            return inner + " const"
        return inner + "".join(f"[{axis.attrib['length']}]" for axis in node.findall("subrange"))

    def struct_facts(self, struct: Element) -> Iterator[str]:
        name = struct.attrib["name"]
        members = [
            (member.findall("var-decl")[0], int(member.attrib["layout-offset-in-bits"]))
            for member in struct.findall("data-member")
        ]
        if members and members[0][0].attrib["name"] != "size":
            yield f"struct {name}: {int(struct.attrib['size-in-bits']) // BITS_IN_A_BYTE} bytes"
        for member, bits in members:
            offset = bits // BITS_IN_A_BYTE
            yield f"member {name}.{member.attrib['name']}: {self.spell(member)} at {offset}"

    def facts(self) -> Iterator[str]:
        for node in self.corpus.iter():
            name = node.get("name", "")
            if node.tag == "enumerator" and name.startswith(PREFIX.upper()):
                yield f"constant {name}: {node.attrib['value']}"
            elif node.tag == "typedef-decl" and name.startswith(PREFIX):
                if (meaning := self.spell(self.type_of(node))) != name:
                    yield f"type {name}: {meaning}"
            elif node.tag == "class-decl" and name.startswith(PREFIX):
                yield from self.struct_facts(node)
            elif node.tag == "var-decl" and name.startswith(FUNCTION_PREFIX + PREFIX):
                signature = self.spell(node).removesuffix("*")
                yield f"function {name.removeprefix(FUNCTION_PREFIX)}: {signature}"


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("header", type=Path)
    parser.add_argument("baseline", type=Path)
    parser.add_argument("--record", action="store_true", help="add what is new to the baseline")
    arguments = parser.parse_args()

    promised = set(arguments.baseline.read_text().splitlines())
    found = set(Interface(read_header(arguments.header)).facts())
    if broken := promised - found:
        now = dict(fact.split(": ") for fact in found)
        for subject, was in (fact.split(": ") for fact in sorted(broken)):
            print(f"{subject} was {was}, and is {now.get(subject, 'gone')}")
        print("error: that breaks compiled C programs; docs/c.md says how the ABI may grow")
        return 1
    print(f"All {len(promised)} facts of the baseline hold")
    if arguments.record:
        arguments.baseline.write_text("".join(f"{fact}\n" for fact in sorted(found)))
    elif added := found - promised:
        command = f"python3 .ci/abi.py {arguments.header} {arguments.baseline} --record"
        print(f"{len(added)} are new. To guard them too, run: {command}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
