"""Fills in the manual's tables of keys from the declarations, as `simrun describe` prints them.

    python3 docs/generate.py [PAGE]...

A table stands between `<!-- keys: NAME -->` and `<!-- end keys -->`. `<!-- keys: NAME PATH -->` takes the keys under
PATH, and leaves the rest to the page's other tables. The program is $SIMRUN, or else build/simrun.
"""
import functools
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
TABLE = re.compile(r"^(<!-- keys: (\w+) ?(\S*) -->\n).*?^(<!-- end keys -->)", re.M | re.S)


class Key(NamedTuple):
    path: str
    takes: str
    default: str
    meaning: str


def pages() -> list[Path]:
    return [ROOT / "README.md", ROOT / "scenarios/README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def parse_key(heading: str, meaning: str) -> Key:
    path, _, facts = heading.partition(": ")
    facts, _, default = facts.partition("; default ")
    takes = facts.replace("; required", "")
    if default:
        return Key(path, takes, "`" + default.strip('"') + "`", meaning)
    return Key(path, takes, "required" if takes != facts else "", meaning)


@functools.cache
def simrun(*arguments: str) -> str:
    program = os.environ.get("SIMRUN", str(ROOT / "build/simrun"))
    return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


@functools.cache
def keys_of(name: str) -> list[Key]:
    listing = simrun("describe", name).partition("\nKeys:\n")[2].partition("\n\n")[0]
    return [parse_key(heading, meaning) for heading, meaning in re.findall(r"^  (\S.*)\n {6}(.*)", listing, re.M)]


def below(path: str, parent: str) -> str | None:
    """What is left of a path under `parent`, or None if it is not there."""
    if not parent:
        return path
    match = re.fullmatch(re.escape(parent) + r"(?:\[\]|\.NAME)*\.(.+)", path)
    return match[1] if match else None


def as_cell(text: str) -> str:
    text = re.sub(r"([*<|\\])", r"\\\1", text)
    return re.sub(r"(?<!\w)'([^']+)'(?!\w)", lambda match: "`" + re.sub(r"\\([*<])", r"\1", match[1]) + "`", text)


def table(name: str, parent: str, parents: list[str]) -> str:
    rows = []
    for key in keys_of(name):
        if parent == max((each for each in ["", *parents] if below(key.path, each)), key=len):
            takes = key.takes.removesuffix("; picks this form")
            label = f"`{below(key.path, parent)}`" + ("" if takes == key.takes else " †")
            rows.append([label, as_cell(takes), key.default, as_cell(key.meaning)])
    if not rows:
        raise ValueError(f"{name} has no keys under '{parent}'")
    lines = [["key", "takes", "default", "meaning"], ["---"] * 4, *rows]
    text = "".join(("| " + " | ".join(cells) + " |\n").replace("|  |", "| |") for cells in lines)
    return text + ("\n† Picks one of several forms, so an object has only one such key.\n" if "†" in text else "")


def generated(page: str) -> str:
    """The text of a page, with its tables up to date."""
    def fill(match: re.Match[str]) -> str:
        parents = [other[3] for other in TABLE.finditer(page) if other[2] == match[2]]
        return match[1] + table(match[2], match[3], parents) + match[4]
    return TABLE.sub(fill, page)


def main() -> None:
    for path in [Path(name) for name in sys.argv[1:]] or pages():
        before = path.read_text(encoding="utf-8")
        if (after := generated(before)) != before:
            path.write_text(after, encoding="utf-8")
            print("rewrote", path)


if __name__ == "__main__":
    main()
