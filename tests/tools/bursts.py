"""Dispersed pulses in NumPy, and the candidates that `bifrost search` finds."""

import csv
from pathlib import Path

import numpy as np
from formats import write_sigproc

DISPERSION = 4148.808


class Band:
    def __init__(self, nchan=128, fch1=1500.0, foff=-2.0, tsamp=0.001):
        self.fields = {"fch1": fch1, "foff": foff, "tsamp": tsamp}
        self.nchan, self.tsamp = nchan, tsamp
        self.mhz = fch1 + foff * np.arange(nchan)

    def delays(self, dm):
        """In samples, behind the highest channel."""
        return DISPERSION * dm * (self.mhz**-2.0 - self.mhz.max() ** -2.0) / self.tsamp

    def noise(self, nsample, seed=0):
        return np.random.default_rng(seed).standard_normal((nsample, self.nchan), np.float32)

    def inject(self, data, time_s, dm, width_s, snr, weights=1.0, tail_s=0):
        """A Gaussian, smeared within each channel, whose matched filter has that S/N."""
        centres = time_s / self.tsamp + self.delays(dm)
        smear = np.abs(np.gradient(self.delays(dm)))
        sigma = np.sqrt((width_s / self.tsamp / 2.355) ** 2 + (smear**2 + 1) / 12)
        reach = int(6 * sigma.max() + 10 * tail_s / self.tsamp) + 2
        times = np.floor(centres).astype(int) + np.arange(-reach, reach + 1)[:, None]
        pulse = np.exp(-0.5 * ((times + 0.5 - centres) / sigma) ** 2) / sigma * weights
        for row in range(1, len(pulse) if tail_s else 0):
            pulse[row] += pulse[row - 1] * np.exp(-self.tsamp / tail_s)
        pulse *= snr / np.sqrt(np.sum(pulse**2))
        inside = (times >= 0) & (times < len(data))
        data[times[inside], np.nonzero(inside)[1]] += pulse[inside]

    def write(self, path, data, nbits=32, **fields):
        """`data` has unit noise, and gets a level and a bandpass."""
        gains = 1 + 0.3 * np.sin(np.arange(self.nchan) / 9, dtype=np.float32)
        powers = gains * (96 + 12 * data)
        if nbits == 8:
            powers = np.clip(np.rint(powers), 0, 255)
        write_sigproc(path, powers[:, None], nbits, **self.fields | fields)


def candidates(folder="found"):
    with open(Path(folder, "candidates.csv"), newline="") as file:
        return [
            {key: text if key in ("utc", "picture") else float(text) for key, text in row.items()}
            for row in csv.DictReader(file)
        ]


def search(bifrost, *arguments, file="x.fil", max_dm=500):
    bifrost("search", file, "-o", "found", "--max-dm", max_dm, "--no-pictures", *arguments)
    return candidates()
