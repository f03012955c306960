"""tidy.py BUILD_FOLDER FILE...: runs clang-tidy on C++ sources, many at a time.

Most of clang-tidy's time goes on the headers that every file shares, so the files of a module are pasted into one
unit. Pasting, unlike #include, keeps all of them in sight of the checks that look only at the main file. A unit can
only acquit: a file that draws any complaint there is checked again alone, and that verdict counts.
"""

import bisect
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"
FILES_IN_A_UNIT = 16
# readability-duplicate-include forgets what it has seen at each #undef.
SEPARATOR = "#define SIMRUN_NEXT_FILE\n#undef SIMRUN_NEXT_FILE\n"

UNINDENTED_NAME = re.compile(r"^(?!TEST|INSTANTIATE|namespace|static_assert)(?=[a-zA-Z\[])"
                             r"[^=({\n]*?(?<![:\w])(\w+)(?: final)?(?: : .*)?(?: =|\(| ?\{)", re.MULTILINE)
USING_DECLARATION = re.compile(r"^using [\w:]+::(\w+);", re.MULTILINE)
COMPLAINT = re.compile(r"^(.+?):(\d+):\d+: (?:fatal )?error: ", re.MULTILINE)

Flags = tuple[str, ...]


@dataclass
class Unit:
    flags: Flags
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def flags_by_file(build: Path) -> dict[Path, Flags]:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): shlex.split(entry["command"]) for entry in entries}
    return {file: tuple(words[1:words.index("-o")]) for file, words in commands.items()}


def has_idle_using(text: str) -> bool:
    """In a unit, a later file's use of the name would hide this from misc-unused-using-decls."""
    return any(len(re.findall(rf"\b{name}\b", text)) == 1 for name in USING_DECLARATION.findall(text))


def gather(files: list[Path], flags: dict[Path, Flags]) -> list[Unit]:
    """Files that seem to declare the same name are kept apart, which saves checking them twice."""
    units: list[Unit] = []
    for file in files:
        text = file.read_text()
        if file not in flags or has_idle_using(text):
            units.append(Unit((), [file]))
            continue
        names = set(UNINDENTED_NAME.findall(text))
        fitting = (unit for unit in units
                   if unit.flags == flags[file] and len(unit.files) < FILES_IN_A_UNIT and not unit.names & names)
        home = next(fitting, None)
        if home is None:
            home = Unit(flags[file])
            units.append(home)
        home.files.append(file)
        home.names |= names
    return sorted(units, key=lambda unit: -len(unit.files))


def clang_tidy(*arguments: str | Path) -> str:
    """What it found wrong, or nothing."""
    run = subprocess.run([CLANG_TIDY, "--quiet", *arguments], capture_output=True, text=True, check=False)
    return "" if run.returncode == 0 else run.stdout or run.stderr or f"{CLANG_TIDY} failed on {arguments}\n"


def check_pasted(files: list[Path], flags: Flags, build: Path) -> tuple[str, set[Path]]:
    """The complaints, and the files that they fall on. One about a header falls on all."""
    texts = [SEPARATOR + file.read_text() for file in files]
    last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
    config = next(path for folder in files[0].parents if (path := folder / ".clang-tidy").exists())
    with tempfile.NamedTemporaryFile("w", dir=build, suffix=".cpp") as pasted:
        pasted.write("".join(texts))
        pasted.flush()
        report = clang_tidy(f"--config-file={config}", pasted.name, "--", *flags, "-ferror-limit=0")
    places = COMPLAINT.findall(report)
    if any(path != pasted.name for path, _ in places) or (report and not places):
        return report, set(files)
    return report, {files[bisect.bisect_left(last_lines, int(line))] for _, line in places}


def check(files: list[Path], flags: Flags, build: Path) -> bool:
    if len(files) == 1:
        report = clang_tidy("-p", build, files[0])
        print(report, end="", flush=True)
        return not report
    report, suspects = check_pasted(files, flags, build)
    verdicts = [check([file], flags, build) for file in files if file in suspects]
    others = [file for file in files if file not in suspects]
    if others and "[clang-diagnostic-error]" in report:  # the static analyzer skips a unit that does not compile
        verdicts.append(check(others, flags, build))
    return all(verdicts)


def main() -> int:
    build, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    units = gather(files, flags_by_file(build))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda unit: check(unit.files, unit.flags, build), units))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
