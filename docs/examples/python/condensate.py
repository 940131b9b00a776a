"""A Bose-Einstein condensate in a harmonic trap: condensate.py [system | cuda] [INTERACTION]

It solves the Gross-Pitaevskii equation, in the trap's units, by splitting each step in three:

    i dpsi/dt = (-1/2 d^2/dx^2 + x^2/2 + g |psi|^2) psi

Imaginary time leads to the ground state. Given a push, that then sloshes about in real time.
"""

import sys
from typing import Any

import numpy as np

import bifrost as bf


@bf.fuse
def feel_potential(psi: Any, x: Any, g: float, dt: complex) -> None:
    psi *= np.exp(-1j * dt * (x**2 / 2 + g * abs(psi) ** 2))


@bf.fuse
def normalise(psi: Any, dx: float) -> None:
    psi /= np.sqrt(np.sum(abs(psi) ** 2) * dx)


class Condensate:
    def __init__(self, space: str, g: float, npoint: int = 256, width: float = 24) -> None:
        xp = bf.get_array_module(space)
        self.g = g
        self.dx = width / npoint
        self.x = (xp.arange(npoint) - npoint / 2) * self.dx
        self.k = 2 * xp.pi * xp.fft.fftfreq(npoint, self.dx)
        self.psi = xp.exp(-(self.x**2) / 8).astype(complex)
        normalise(self.psi, self.dx)

    def evolve(self, dt: complex, nstep: int) -> None:
        drift = np.exp(-0.5j * dt * self.k**2)
        for _ in range(nstep):
            feel_potential(self.psi, self.x, self.g, dt / 2)
            self.psi = np.fft.ifft(drift * np.fft.fft(self.psi))
            if dt.imag:
                normalise(self.psi, self.dx)
            feel_potential(self.psi, self.x, self.g, dt / 2)
            if dt.imag:
                normalise(self.psi, self.dx)

    @bf.with_host_twin
    def summary(self) -> dict[str, Any]:
        density = abs(self.psi) ** 2
        kinetic = (self.k**2 / 2 * abs(np.fft.fft(self.psi)) ** 2).mean()
        potential = (density * (self.x**2 + self.g * density) / 2).sum()
        return {
            "norm": density.sum() * self.dx,
            "energy": (kinetic + potential) * self.dx,
            "centre": (self.x * density).sum() * self.dx,
        }

    def report(self, stage: str) -> None:
        numbers = self.summary.on_host()
        print(f"{stage:<14}", *(f"{name} {value:13.10f}" for name, value in numbers.items()))


def main(space: str = "cuda", g: str = "20") -> None:
    cloud = Condensate(space, float(g))
    for dt in (0.03, 0.003):
        cloud.evolve(-1j * dt, 200)
    cloud.report("ground state")
    cloud.psi *= np.exp(1j * cloud.x)
    cloud.report("pushed")
    cloud.evolve(np.pi / 1000, 500)
    cloud.report("quarter swing")


main(*sys.argv[1:])
