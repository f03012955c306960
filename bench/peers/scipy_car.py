"""scipy_car.py MAP RTOL: the car of scenarios/car, with solve_ivp. Prints its final speed and its upshifts."""

import sys
import time
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp  # type: ignore[import]
from scipy.interpolate import RegularGridInterpolator  # type: ignore[import]

MASS, G, RADIUS, INERTIA, RPM = 1400, 9.81, 0.3, 1.5, np.pi / 30
RATIOS = [13, 7.5, 5, 3.8, 3]
LOADS = MASS * G * np.array([0.3, 0.3, 0.2, 0.2])
DRIVEN = np.array([0.5, 0.5, 0, 0])
GRIP = [-1, -0.15, -0.05, 0.05, 0.15, 1], [-0.8, -1, -0.6, 0.6, 1, 0.8]


class Car:
    def __init__(self, path: str) -> None:
        cells = np.genfromtxt(path, delimiter=",")
        self.speeds = cells[1:, 0] * RPM
        self.engine = RegularGridInterpolator((self.speeds, cells[0, 1:] / 100), cells[1:, 1:])
        self.gear, self.throttle, self.integral = 0, 0.0, 0.0
        self.engages_at = np.inf
        self.upshifts: list[float] = []

    def engine_speed(self, y: Any) -> float:
        return float(RATIOS[self.gear] * (y[1] + y[2]) / 2)

    def shift_speed(self, y: Any) -> float:
        return float(RATIOS[self.gear] * y[0] / RADIUS)

    def rates(self, t: float, y: Any) -> Any:
        speed = np.clip(self.engine_speed(y), self.speeds[0], self.speeds[-1])
        drive = RATIOS[self.gear] * self.engine((speed, self.throttle)) if self.engages_at == np.inf else 0
        forces = LOADS * np.interp((y[1:] * RADIUS - y[0]) / max(y[0], 1), *GRIP)
        resistance = 0.4 * y[0] ** 2 + MASS * G * (0.012 + np.interp(t, [25, 30, 40, 45], [0, 0.06, 0.06, 0]))
        return np.append((forces.sum() - resistance) / MASS, (DRIVEN * drive - forces * RADIUS) / INERTIA)

    def sample(self, t: float, v: float) -> None:
        error = (100 if t < 45 else 80) / 3.6 - v
        demand = 0.3 * error + self.integral
        self.throttle = min(max(demand, 0), 1)
        self.integral += 0.1 * error * 0.1 if 0 < demand < 1 else 0

    def run(self, rtol: float) -> float:
        def up(_: float, y: Any) -> float:
            return self.shift_speed(y) - 4500 * RPM if self.gear < 4 and self.engages_at == np.inf else -1

        def down(_: float, y: Any) -> float:
            return 2000 * RPM - self.shift_speed(y) if self.gear > 0 and self.engages_at == np.inf else -1

        for event in up, down:
            event.__dict__.update(terminal=True, direction=1)
        t, y = 0.0, np.append(5, np.full(4, 5 / RADIUS))
        for k in range(1, 601):
            self.sample(t, y[0])
            while t < k / 10:
                found = solve_ivp(self.rates, (t, min(k / 10, self.engages_at)), y, "LSODA", events=[up, down],
                                  rtol=rtol, atol=rtol / 100)
                t, y = found.t[-1], found.y[:, -1]
                if found.status == 1:
                    is_up = found.t_events[0].size > 0
                    self.gear += 1 if is_up else -1
                    self.upshifts += [t] if is_up else []
                    self.engages_at = t + 0.3
                elif t == self.engages_at:
                    self.engages_at = np.inf
                    assert up(t, y) < 0 and down(t, y) < 0, "solve_ivp would miss a shift that is already due"
        return float(y[0])


def main() -> None:
    start = time.perf_counter()
    car = Car(sys.argv[1])
    speed = car.run(float(sys.argv[2]))
    print(time.perf_counter() - start, 0, speed, len(car.upshifts), car.upshifts[-1])


if __name__ == "__main__":
    main()
