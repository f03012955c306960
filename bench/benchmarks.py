"""benchmarks.py [NAME]...: runs the benchmarks, or the named ones, and prints each figure beside its target."""

import importlib
import sys

from measuring import HERE


def main() -> None:
    suites = [importlib.import_module(f"suites.{path.stem}") for path in sorted((HERE / "suites").glob("*.py"))]
    known = {run.__name__: run for suite in suites for run in suite.BENCHMARKS}
    if unknown := set(sys.argv[1:]) - known.keys():
        sys.exit(f"there is no benchmark {', '.join(unknown)}; there are {', '.join(known)}")
    for name in sys.argv[1:] or known:
        for row in known[name]():
            verdict = "met" if row.figure <= row.target else "MISSED"
            figure = f"{row.figure:8.3g}{row.unit:3}"
            print(f"{row.work:44}{figure} target {row.target:<5}{verdict:7}{row.detail}", flush=True)


if __name__ == "__main__":
    main()
