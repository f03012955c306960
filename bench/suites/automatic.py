"""`auto` against the better of `dop853` and `rodas5p`, over a grid of problems and tolerances."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from measuring import BUILD, Row, best_of, ratio, scenario

Scenario = dict[str, object]

TOLERANCES = (1e-3, 1e-5, 1e-7, 1e-9, 1e-11)


def equations(states: Mapping[str, object], rates: Mapping[str, str], stop: float, **define: str) -> Scenario:
    model = {"type": "equations", "states": states, "derivatives": rates, "define": define}
    return {"model": model, "time": {"stop": stop}}


def stored(name: str, **more: object) -> Scenario:
    return {"extends": scenario(name), **more}


def van_der_pol(mu: float, stop: float) -> Scenario:
    return equations({"x": 2, "v": 0}, {"x": "v", "v": f"{mu}*(1 - x^2)*v - x"}, stop)


def forced(rate: str, stop: float) -> Scenario:
    return equations({"x": 1}, {"x": f"-{rate}*(x - cos(t)) - sin(t)"}, stop)


def brusselator(cells: int) -> Scenario:
    every = f"[i=1..{cells}]"
    diffusion = (cells + 1) ** 2 / 50

    def spread(name: str, edge: int) -> str:
        left, right = f"if(i > 1, {name}[i-1], {edge})", f"if(i < {cells}, {name}[i+1], {edge})"
        return f"{diffusion}*({left} - 2*{name}[i] + {right})"

    return equations({f"u{every}": f"1 + sin(2*pi*i/{cells + 1})", f"v{every}": 3},
                     {f"u{every}": f"1 + u[i]^2*v[i] - 4*u[i] + {spread('u', 1)}",
                      f"v{every}": f"3*u[i] - u[i]^2*v[i] + {spread('v', 3)}"}, 10)


PROBLEMS: dict[str, Scenario] = {
    "Arenstorf": stored("arenstorf"),
    "Pleiades": stored("pleiades"),
    "a network of 50": stored("network"),
    "Lorenz": equations({"x": 1, "y": 1, "z": 1}, {"x": "10*(y - x)", "y": "x*(28 - z) - y", "z": "x*y - 8/3*z"}, 200),
    "a ripple on a large value": equations({"T": 300}, {"T": "0.01*cos(t) - 0.01*(T - 300)"}, 2000),
    "Robertson": stored("robertson"),
    "HIRES": stored("hires"),
    "Pollution": stored("pollution"),
    "Oregonator": equations({"x": 1, "y": 2, "z": 3}, {"x": "77.27*(y + x*(1 - 8.375e-6*x - y))",
                                                       "y": "(z - (1 + x)*y)/77.27", "z": "0.161*(x - z)"}, 360),
    "Van der Pol, mu = 10": van_der_pol(10, 200),
    "Van der Pol, mu = 100": van_der_pol(100, 1000),
    "Van der Pol, mu = 1000": van_der_pol(1000, 5000),
    "forced decay, k = 100": forced("100", 100),
    "forced decay, k = 10000": forced("1e4", 30),
    "fading stiffness": forced("1e6*exp(-t)", 300),
    "returning stiffness": forced("exp(12*sin(t/10))", 200),
    "stiff for half of each cycle": equations({"x": 0}, {"x": "if(mod(t, 1) < 0.5, 1, -1e7*x)"}, 20.25),
    "a buck converter": equations({"iL": 0, "vC": 0}, {"iL": "(vx - vC)/47e-6", "vC": "(iL - vC/50)/1e-4"}, 5e-3,
                                  gs="if(mod(t*1e5, 1) < 0.4, 1e3, 1e-6)", i0="24*gs - iL",
                                  vx="if(i0 < 0, i0/(gs + 1e3), i0/(gs + 1e-6))"),
    "a diode clipper": equations({"v": 0}, {"v": "((17*sin(100*pi*t) - v)/1e3 - 2e-12*sinh(v/0.026))/1e-7"}, 0.1),
    "a ball on a stiff floor": equations({"y": 1, "v": 0}, {"y": "v", "v": "if(y < 0, -1e6*y - 100*v, 0) - 9.8"}, 20),
    "a Brusselator of 40 states": brusselator(20),
    "a Brusselator of 400 states": brusselator(200),
}


def seconds(path: Path, method: str, rtol: float) -> float:
    """A method that is cut off counts with the time that it had taken by then, which is in its favour."""
    limit = 10**7 if method == "auto" else 300_000
    settings = {"method": method, "rtol": rtol, "max_steps": limit}
    done = subprocess.run([BUILD / "bench" / "simrun_timer", path, "integrator", json.dumps(settings)],
                          capture_output=True, text=True, check=method == "auto")
    return float(done.stdout.split()[0])


def auto() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "problem.json"
        for name, problem in PROBLEMS.items():
            path.write_text(json.dumps(problem))
            rows = []
            for rtol in TOLERANCES:
                rivals = ("dop853", "rodas5p")
                ours, *theirs = best_of(2, *(partial(seconds, path, method, rtol) for method in ("auto", *rivals)),
                                        seconds=0)
                rows.append(ratio(f"auto: {name}", 3, ours, *min(zip(theirs, rivals)), f"; worst at rtol {rtol:g}"))
            yield max(rows, key=lambda row: row.figure)


BENCHMARKS = (auto,)
