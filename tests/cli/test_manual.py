"""The manual: its examples run, its links lead somewhere, and its tables of keys are up to date.

docs/architecture.md says how to mark an example.
"""
import json
import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from harness import SIMRUN, CommandTest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "docs"))
import generate  # noqa: E402

FENCE = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.M | re.S)


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return FENCE.sub("", text_of(page))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def shows(printed, shown):
    """True if `shown` is all that was printed, with `...` standing for anything."""
    pieces = re.split(r"\s*\.\.\.\s*", shown.strip())
    return re.fullmatch(".*?".join(map(re.escape, pieces)), printed.strip(), re.S) is not None


class Pages(CommandTest):
    """Has a test for each page."""

    def setUp(self):
        super().setUp()
        shutil.copytree(ROOT / "scenarios", self.folder / "scenarios")
        (self.folder / "build").mkdir()
        (self.folder / "build/simrun").symlink_to(SIMRUN)
        # The Python that runs the tests is the one that has their packages.
        (self.folder / "build/python3").symlink_to(sys.executable)

    def shell(self, script, code):
        path = f"{self.folder / 'build'}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], cwd=self.folder, timeout=120,
                              env={**os.environ, "PATH": path}, encoding="utf-8",
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(done.returncode, code, done.stdout[-2000:])
        return done.stdout

    def run_block(self, language, words, body):
        code = next((int(word.removeprefix("exit=")) for word in words if word.startswith("exit=")), 0)
        name = next((word for word in words if "." in word), None)
        if name:
            self.save(body, name)
        if "skip" in words:
            return
        if language == "json" and re.search(r'"(model|extends)"\s*:', body):
            strict = [] if "warns" in words else ["--strict"]
            self.simrun(name or self.save(body, "example.json"), *strict, code=code)
        elif language == "sh" and re.search(r"(^|[|(;] *|^ +)(build/)?simrun ", body, re.M):
            self.printed = self.shell(body, code)
        elif "output" in words:
            self.assertTrue(shows(self.printed, body), "it printed:\n" + self.printed[-3000:])

    def check_examples(self, page):
        text = text_of(page)
        for block in FENCE.finditer(text):
            with self.subTest(line=text.count("\n", 0, block.start()) + 1):
                self.run_block(block[1], block[2].split(), block[3])

    def check_links(self, page):
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            with self.subTest(link=link):
                self.assertTrue(target.exists())
                if anchor:
                    self.assertIn(anchor, anchors_of(target))

    def check_page(self, page):
        self.check_examples(page)
        self.check_links(page)
        self.assertEqual(text_of(page), generate.generated(text_of(page)), "stale: run python3 docs/generate.py")


for each in generate.pages():
    setattr(Pages, "test_" + re.sub(r"\W", "_", str(each.relative_to(ROOT))),
            lambda self, page=each: self.check_page(page))


class Coverage(CommandTest):
    def listed(self, heading):
        section = self.simrun("list").stdout.split(heading + ":\n")[1].split("\n\n")[0]
        return re.findall(r"^  (\w+)", section, re.M)

    def assert_all_in(self, pattern, names, page):
        self.assertTrue(names)
        self.assertEqual([name for name in names if pattern.format(name) not in text_of(ROOT / page)], [], page)

    def test_every_model_has_a_page_with_its_keys(self):
        for model in self.listed("Models"):
            with self.subTest(model):
                self.assert_all_in("<!-- keys: {} -->", [model], f"docs/models/{model}.md")

    def test_every_method_is_in_the_table_of_methods(self):
        self.assert_all_in("| `{}` |", self.listed("Integrators"), "docs/integrators.md")

    def test_every_command_and_flag_is_on_the_command_line_page(self):
        usage = self.simrun("--help").stdout
        commands = re.findall(r"^  (\w+)  ", usage.split("Subcommands:")[1], re.M)
        self.assert_all_in("`simrun {}", commands, "docs/command-line.md")
        usage += "".join(self.simrun(command, "--help").stdout for command in commands)
        self.assert_all_in("`{}", re.findall(r"--[a-z-]+", usage), "docs/command-line.md")

    def test_the_readme_leads_to_every_page(self):
        names = [page.relative_to(ROOT) for page in (ROOT / "docs").rglob("*.md")]
        self.assert_all_in("]({})", names, "README.md")

    def test_every_top_level_key_and_every_example_folder_is_listed(self):
        keys = json.loads(self.simrun("schema").stdout)["else"]["properties"]
        self.assert_all_in("`{}`", list(keys), "docs/scenarios.md")
        folders = [path.name for path in (ROOT / "scenarios").iterdir() if path.is_dir()]
        self.assert_all_in("]({})", folders, "scenarios/README.md")

    def test_a_stale_table_and_a_wrong_output_are_noticed(self):
        stale = "<!-- keys: time -->\n| `stop` |\n<!-- end keys -->\n"
        self.assertIn("| `start` | a time (s) | `0` |", generate.generated(stale))
        self.assertTrue(shows("t,x\n0,1\n1,2.55\n", "t,x\n...\n1,2.5...\n"))
        self.assertFalse(shows("t,x\n0,1\n1,2.55\n", "t,x\n...\n1,2.5\n"))


if __name__ == "__main__":
    unittest.main()
