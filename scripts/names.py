"""names.py FILE...: refuses names that C++ would accept twice, and then confuse.

Two types of one name in one namespace compile and link, and then one runs the other's destructor. And the sources of
a folder are compiled as one unit, where a private function could take over the calls meant for another file's.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

NAMESPACE = re.compile(r"namespace ([\w:]*) ?\{$")
TYPE = re.compile(r"(?:class|struct|union) (\w+) [^;]*\{")
FUNCTION = re.compile(r"(?!TEST|INSTANTIATE|static_assert|template)[a-zA-Z\[][^=({]*?(?<![:\w])(\w+)\(")


def declared_names(file: Path) -> Iterator[str]:
    """Types that other files can see, in full, and private functions, with their folder."""
    scope: list[str] = []
    for line in file.read_text().splitlines():
        if opened := NAMESPACE.match(line):
            scope.append(opened[1])
        elif line.startswith("}  // namespace"):
            scope.pop()
        elif "" in scope:
            if function := FUNCTION.match(line):
                yield f"the private function {function[1]} of {file.parent}"
        elif type_ := TYPE.match(line):
            yield "::".join([*scope, type_[1]])


def main() -> int:
    homes: dict[str, Path] = {}
    clashes = [f"{file}: {name} is also defined in {homes[name]}"
               for file in map(Path, sys.argv[1:]) for name in declared_names(file)
               if homes.setdefault(name, file) != file]
    for clash in clashes:
        print(clash)
    return 1 if clashes else 0


if __name__ == "__main__":
    sys.exit(main())
