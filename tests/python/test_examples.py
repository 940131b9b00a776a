"""The programs in docs/examples/python."""

import json
import signal
import socket

import numpy as np
import pytest
from formats import assert_close, random_voltages, read_sigproc, spectra, write_guppi
from packets import chips_stream, noise
from scipy import optimize
from scipy.io import wavfile
from support import EXAMPLES, LIMIT_S, nibbles, output_of, started


def test_the_wav_chain():
    sound = np.random.default_rng(0).integers(-20_000, 20_000, (10_000, 2)).astype(np.int16)
    wavfile.write("audio_file.wav", 44100, sound)
    output_of(EXAMPLES / "wav_spectrogram.py")
    header, data = read_sigproc("audio_file.wav.fil")
    power = np.abs(np.fft.rfft(sound[:9984].reshape(39, 256, 2) / 32768, axis=1)) ** 2
    assert np.abs(data - np.minimum(power, 127).swapaxes(1, 2)).max() < 0.501
    assert (header["foff"], header["tsamp"]) == pytest.approx((44100e-6 / 256, 256 / 44100))


def test_the_spectrometer():
    voltages = random_voltages((140_000, 2, 2))
    write_guppi("in.raw", voltages, 20_000)
    output_of(EXAMPLES / "spectrometer.py", "in.raw")
    assert_close(read_sigproc("in.raw.fil")[1], spectra(voltages / 128, 1024, 64))


def test_the_quantiser():
    expected = np.rint(np.clip(101 * np.linspace(-2, 2, 9), -127, 127))
    assert list(map(int, output_of(EXAMPLES / "own_block.py").split())) == expected.tolist()


def test_the_sum_and_the_outer_product():
    a, b = np.arange(1, 6, dtype=np.float32), np.float32([1, 0, 1, 0, 1])
    assert output_of(EXAMPLES / "map_arrays.py") == f"{a + b}\n{np.outer(a, b)}\n"


def test_the_condensate(space):
    lines = output_of(EXAMPLES / "condensate.py", space, 20).splitlines()
    ground, pushed, swung = (np.array(line.split()[-5::2], float) for line in lines)

    # The least energy of any shape, found by descent, with differences for the derivative.
    x, dx = np.linspace(-8, 8, 401, retstep=True)

    def energy_and_slope(shape):
        length = np.sqrt(shape @ shape * dx)
        psi = shape / length
        curvature = np.convolve(psi, [-1, 16, -30, 16, -1], "same") / (12 * dx**2)
        action = -curvature / 2 + (x**2 / 2 + 20 * psi**2) * psi
        slope = 2 * dx * (action - psi * (psi @ action) * dx) / length
        return (psi @ action - 10 * np.sum(psi**4)) * dx, slope

    least = optimize.minimize(
        energy_and_slope, np.exp(-(x**2)), method="L-BFGS-B", jac=True, tol=1e-14
    )
    assert ground == pytest.approx([1, least.fun, 0], abs=1e-6)
    assert pushed == pytest.approx([1, least.fun + 0.5, 0], abs=1e-6)
    assert swung[0] == pytest.approx(1, abs=1e-10)
    assert swung[1] == pytest.approx(pushed[1], abs=1e-5)
    # Kohn's theorem: whatever the interaction, the centre swings as one atom would.
    assert swung[2] == pytest.approx(1, abs=1e-5)


def test_the_deployment():
    frames = noise(47, 4, 2, 32)
    packets = chips_stream(frames, first=997)
    packets[30:36] = reversed(packets[30:36])
    del packets[2 * 25 + 1]
    frames[25, :, 1] = 0
    with (
        started(EXAMPLES / "deployment.py", 0, "power.dat") as process,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        port = next(line for line in process.stderr if "listening" in line).split(":")[1]
        # It is stopped while they are sent, so that no pause of ours can end its sequence.
        process.send_signal(signal.SIGSTOP)
        for packet in packets:
            sender.sendto(packet, ("127.0.0.1", int(port)))
        process.send_signal(signal.SIGCONT)
        output, errors = process.communicate(timeout=LIMIT_S)
    assert process.returncode == 0, errors
    time_tag, header = output.split(" ", 1)
    assert (int(time_tag), json.loads(header)) == (
        7840_000,
        {"seq0": 1000, "chan0": 100, "nchan": 4, "ninput": 64},
    )
    real, imag = (part.astype(float) for part in nibbles(frames[3:43]))
    expected = (real**2 + imag**2).reshape(4, 10, 4, 64).sum((1, 3))
    assert np.fromfile("power.dat", np.float32).tolist() == expected.ravel().tolist()
