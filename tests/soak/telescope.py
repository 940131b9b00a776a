"""A sender that misbehaves, and the check of what was recorded of it."""

import random
import socket
import threading
import time
from pathlib import Path

import numpy as np
from packets import chips, dada_start, noise, read_dada

RATE = 2000
NSOURCE = 2
NCHAN = 32
# A packet's samples follow from its time and source, and are never zero.
PAYLOADS = noise(251, NCHAN, 32)


def payloads_at(numbers, sources):
    return PAYLOADS[(NSOURCE * numbers + sources) % len(PAYLOADS)]


class Telescope(threading.Thread):
    """It loses, repeats, reorders and damages some packets all the time."""

    def __init__(self, port):
        super().__init__(daemon=True)
        self.address, self.random = ("127.0.0.1", port), random.Random(0)
        self.number, self.nsent = 1_700_000_000 * RATE, 0
        self.orders, self.has_ended = [], False

    def burst(self, seconds):
        self.orders.append(("burst", seconds))

    def restart(self, jump_s):
        self.orders.append(("restart", jump_s))

    def packets(self, nframe):
        packets = []
        for number in range(self.number, self.number + nframe):
            for source in range(NSOURCE):
                packet = chips(number, source, payloads_at(number, source), nsrc=NSOURCE)
                odd = [[], [packet, packet], [packet[:-5]]]
                packets += self.random.choice(odd) if self.random.random() < 0.01 else [packet]
        self.number += nframe
        packets.insert(0, packets.pop(self.random.randrange(len(packets))))
        return packets

    def run(self):
        due = time.monotonic()
        with socket.socket(type=socket.SOCK_DGRAM) as link:
            while not self.has_ended:
                order, seconds = self.orders.pop(0) if self.orders else ("", 0)
                self.number += RATE * seconds if order == "restart" else 0
                nframe = int(RATE * seconds) if order == "burst" else RATE // 100
                due = max(due + nframe / RATE, time.monotonic() - 1)
                packets = self.packets(nframe)
                time.sleep(max(0, due - time.monotonic()))
                for packet in packets:
                    link.sendto(packet, self.address)
                self.nsent += len(packets)


def check_recording(path):
    """Each sample is the one sent at its time, or zero and flagged. Counts the packets in it."""
    keys, content = read_dada(path)
    samples = np.frombuffer(content, np.uint8).reshape(-1, NCHAN, NSOURCE, 32).swapaxes(1, 2)
    first = dada_start(keys) * RATE
    assert first.denominator == 1, path
    is_lost = np.zeros(samples.shape[:2], bool)
    report = Path(f"{path}.gaps.csv")
    if report.exists():
        for row in np.loadtxt(report, int, delimiter=",", skiprows=1, ndmin=2):
            is_lost[row[0] : row[0] + row[1], row[4] // 16 : (row[4] + row[5]) // 16] = True
    numbers, sources = np.indices(is_lost.shape)
    sent = payloads_at(int(first) + numbers, sources)
    assert (samples == sent * ~is_lost[..., None, None]).all(), path
    report.unlink(missing_ok=True)
    Path(path).unlink()
    return int((~is_lost).sum())
