"""What the command-line tests share: a scratch folder, some scenarios, and ways to run the program."""
import json
import os
import pty
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SIMRUN = os.path.abspath(os.environ["SIMRUN"])
SANITIZED = os.environ.get("SIMRUN_SANITIZED") == "1"
EXAMPLES = sorted((Path(__file__).resolve().parents[2] / "scenarios").rglob("*.json"))

HALVING = {
    "parameters": {"k": 1},
    "model": {"type": "equations", "states": {"x": 8}, "derivatives": {"x": "-k*x"}},
    "integrator": {"method": "euler", "step": 0.5},
    "time": {"stop": 1.5},
}
HALVING_CSV = "t,x\n0,8\n0.5,4\n1,2\n1.5,1\n"


def counting(steps, **more):
    """A scenario whose row k is k,2k."""
    return {
        "model": {"type": "equations", "states": {"x": 0}, "derivatives": {"x": 2}},
        "integrator": {"method": "euler", "step": 1, "max_steps": 1e14},
        "time": {"stop": steps},
        **more,
    }


def changed(scenario, **keys):
    return {**scenario, **keys}


def parse_scenario(text):
    """JSON that may hold comments and trailing commas."""
    for extension in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[\]}])"):
        text = re.sub(r'("(?:\\.|[^"\\])*")|' + extension, lambda match: match[1] or "", text, flags=re.S)
    return json.loads(text)


class CommandTest(unittest.TestCase):
    program = SIMRUN

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def save(self, scenario, name="scenario.json"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(scenario if isinstance(scenario, str) else json.dumps(scenario), encoding="utf-8")
        return name

    def read(self, name):
        return (self.folder / name).read_bytes().decode()

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())

    def start(self, *arguments, env=None, **options):
        inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen([self.program, *arguments], cwd=self.folder,
                                   env={**inherited, "TERM": "xterm", **(env or {})}, **{**streams, **options})
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, code=0, given=None):
        """Waits for the process, checks its exit code, and returns what it printed."""
        out, err = ((data or b"").decode() for data in process.communicate(given, timeout=120))
        # An interrupted run ends by its signal, which a shell shows as 128 more than the number.
        self.assertEqual(process.returncode, 128 - code if code > 128 else code, err)
        return subprocess.CompletedProcess(process.args, code, out, err)

    def simrun(self, *arguments, code=0, given="", **options):
        return self.finish(self.start(*arguments, stdin=subprocess.PIPE, **options), code, given.encode())

    def summary(self, *arguments, **options):
        return json.loads(self.simrun(*arguments, "--summary", "-", **options).stdout)

    def start_on_terminal(self, stream, *arguments, **options):
        """The process, with the named stream on a terminal, and the other end of that terminal."""
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        process = self.start(*arguments, **{stream: terminal}, **options)
        os.close(terminal)
        return process, screen
