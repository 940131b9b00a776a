"""VDIF files, built from the format's description alone."""

import struct
from pathlib import Path

import numpy as np
import pytest
from formats import assert_close, random_voltages, read_sigproc, spectra, write_guppi

# In a deviation of the noise, for the widths that have evenly spaced levels.
CODES_PER_LEVEL = {3: 1.706, 4: 2.95, 5: 5.32, 6: 9.61, 7: 17.6, 8: 35.5}


def levels(codes, nbit):
    if nbit <= 2:
        return np.array([-1, 1] if nbit == 1 else [-3.316505, -1, 1, 3.316505])[codes]
    return (codes - (8 if nbit == 4 else 2 ** (nbit - 1) - 0.5)) / CODES_PER_LEVEL[nbit]


class Recording:
    """`frames[set][thread]` has the bytes, and `values` is [time, thread, freq]."""

    def __init__(
        self, nset=12, ids=(0, 1), nbit=2, nchan=1, parts=1, nword=50, per_second=100, **header
    ):
        self.header = {"epoch": 48, "second": 1000, "first": 0, "edv": 3, "legacy": False} | header
        self.nbit, self.nchan, self.parts, self.per_second = nbit, nchan, parts, per_second
        per_word = 32 // (nbit * parts) * parts
        self.nsample = nword * per_word // (nchan * parts)
        self.rate = per_second * self.nsample
        codes = np.random.default_rng(nbit).integers(0, 2**nbit, (nset, len(ids), nword, per_word))
        words = (codes << nbit * np.arange(per_word)).sum(-1).astype("<u4")
        self.frames = [
            [self.frame(i, thread, words[i, k]) for k, thread in enumerate(ids)]
            for i in range(nset)
        ]
        values = levels(codes, nbit).reshape(nset, len(ids), self.nsample, nchan, parts)
        self.values = values.swapaxes(1, 2).reshape(-1, len(ids), nchan, parts) @ [1, 1j][:parts]

    def frame(self, number, thread, words):
        header = self.header
        second, frame = divmod(header["first"] + number, self.per_second)
        size = 16 if header["legacy"] else 32
        kilohertz = self.rate // 1000 // (2 if self.parts == 1 else 1)
        fields = (
            header["second"] + second | header["legacy"] << 30,
            frame | header["epoch"] << 24,
            (size + words.nbytes) // 8 | (self.nchan.bit_length() - 1) << 24 | 1 << 29,
            0x4142 | thread << 16 | (self.nbit - 1) << 26 | (self.parts - 1) << 31,
            header["edv"] and header["edv"] << 24 | kilohertz,
            header["edv"] and 0xACABFEED,
        )
        return struct.pack("<6I8x", *fields)[:size] + words.tobytes()

    def write(self, name="x.vdif", frames=None):
        if frames is None:
            frames = [frame for row in self.frames for frame in row]
        Path(name).write_bytes(b"".join(frames))
        return name

    def without(self, *places):
        values = self.values.copy()
        for number, thread in places:
            values[number * self.nsample : (number + 1) * self.nsample, thread] = 0
        return values


def changed(frame, word, bits):
    words = np.frombuffer(frame, "<u4").copy()
    words[word] ^= bits
    return words.tobytes()


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize(
    ("nbit", "nchan"), [(1, 16), (2, 1), (2, 8), (3, 1), (4, 2), (5, 1), (6, 1), (7, 1), (8, 4)]
)
def test_every_width_gives_its_levels_and_is_written_back_the_same(bifrost, nbit, nchan, parts):
    made = Recording(nbit=nbit, nchan=nchan, parts=parts, nword=80)
    assert_close(bifrost.samples_of(made.write()), made.values, 1e-6)
    info = bifrost.json("info", "x.vdif")
    assert (info["dtype"], info["sample_rate_hz"]) == (f"{'c' * (parts - 1)}u{nbit}", made.rate)
    assert info["start_utc"] == "2024-01-01T00:16:40.000000000"

    bifrost("convert", "x.vdif", "-o", "y.vdif")
    theirs, ours = (np.fromfile(name, "<u4").reshape(24, -1) for name in ("x.vdif", "y.vdif"))
    assert np.array_equal(ours[:, 8:], theirs[:, 8:])
    assert np.array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])
    assert bifrost.json("info", "y.vdif") == info


@pytest.mark.parametrize("order", ["reversed", "runs", "shuffled"])
def test_frames_are_placed_by_thread_and_time(bifrost, order):
    made = Recording(nset=40, ids=(2, 5, 900), first=90)
    places = [(i, k) for i in range(40) for k in range(3)]
    noise = dict(zip(places, np.random.default_rng(0).uniform(0, 9, 120), strict=True))
    places.sort(
        key={
            "reversed": lambda place: (place[0], -place[1]),
            "runs": lambda place: (place[0] // 8, place[1]),
            "shuffled": lambda place: place[0] + noise[place],
        }[order]
    )
    made.write(frames=[made.frames[i][k] for i, k in places])
    assert_close(bifrost.samples_of("x.vdif"), made.values, 1e-6)
    assert bifrost.json("info", "x.vdif")["thread_ids"] == [2, 5, 900]
    assert_close(bifrost.samples_of("x.vdif", "--select", "thread=1"), made.values[:, 1:2], 1e-6)


def test_missing_and_invalid_frames_are_gaps_and_stay_so(bifrost):
    made = Recording()
    missing, invalid = [(0, 0), (4, 0), (4, 1), (11, 1)], [(7, 1)]
    made.frames[7][1] = changed(made.frames[7][1], 0, 1 << 31)
    for i, k in missing:
        made.frames[i][k] = b""
    bifrost("convert", made.write(), "-o", "y.vdif")
    for name in "x.vdif", "y.vdif":
        values = bifrost.samples_of(name, says="gaps.csv")
        assert_close(values, made.without(*missing, *invalid), 1e-6)
        assert bifrost.json("info", name)["missing_share"] == pytest.approx(5 / 24)
    assert sum(np.fromfile("y.vdif", "<u4").reshape(24, -1)[:, 0] >> 31) == 5


def test_what_lies_between_frames_or_is_cut_off_is_reported(bifrost):
    made = Recording()
    made.frames[0][0] = made.frames[0][0][100:]
    made.frames[5][0] += b"not a frame"
    made.frames[11][1] = made.frames[11][1][:-3]
    values = bifrost.samples_of(made.write(), says="bytes are no whole frames")
    # A frame that is out of step with the next may hold parts of two.
    assert_close(values, made.without((0, 0), (5, 0), (11, 1)), 1e-6)


def test_one_frame_with_a_wrong_time_or_sent_twice_changes_nothing_else(bifrost):
    made = Recording()
    made.frames[3][1] = changed(made.frames[3][1], 0, 1 << 20)
    made.frames[6][0] *= 2
    values = bifrost.samples_of(made.write(), says="have a time that does not fit")
    assert_close(values, made.without((3, 1)), 1e-6)


@pytest.mark.parametrize("legacy", [False, True])
def test_an_unstated_rate_is_counted_or_asked_for(bifrost, legacy):
    short = Recording(edv=0, legacy=legacy, first=30)
    assert "--sample-rate" in bifrost.refuses("info", short.write())
    assert_close(bifrost.samples_of("x.vdif", "--sample-rate", short.rate), short.values, 1e-6)
    assert "only 10 frames a second" in bifrost.refuses("info", "x.vdif", "--sample-rate", 8000)
    assert "no whole number" in bifrost.refuses("info", "x.vdif", "--sample-rate", 80001)

    info = bifrost.json("info", Recording(edv=0, legacy=legacy, first=95).write())
    assert (info["sample_rate_hz"], info["start_utc"][14:22]) == (short.rate, "16:40.95")


def test_leap_seconds_since_the_epoch_are_counted(bifrost):
    # Five were added between 2000 and 2020.
    seconds = int((np.datetime64("2020-03-01", "s") - np.datetime64("2000-01-01", "s")).astype(int))
    bifrost("convert", Recording(epoch=0, second=seconds + 5).write(), "-o", "y.vdif")
    for name in "x.vdif", "y.vdif":
        assert bifrost.json("info", name)["start_utc"] == "2020-03-01T00:00:00.000000000"


def test_a_file_across_a_leap_second_and_a_new_epoch_loses_nothing(bifrost):
    made = Recording(nset=40, per_second=10, epoch=33, second=184 * 86400 - 1)
    later = Recording(nset=40, per_second=10, epoch=34, second=0, first=0)
    frames = [frame for row in made.frames[:20] + later.frames[:20] for frame in row]
    values = bifrost.samples_of(made.write(frames=frames), says="spans a leap second")
    assert_close(values, np.concatenate([made.values[:16000]] * 2), 1e-6)


def test_files_that_continue_one_another_are_one_stream(bifrost):
    made = Recording(nset=30)
    frames = [frame for row in made.frames for frame in row]
    names = [made.write("a.vdif", frames[:21]), made.write("b.vdif", frames[21:])]
    assert_close(bifrost.samples_of(*names), made.values, 1e-6)
    assert "does not continue" in bifrost.refuses("info", *reversed(names))


def test_what_is_not_one_stream_is_refused_by_name(bifrost):
    made = Recording()
    for row in made.frames:
        row[1] = changed(row[1], 0, 1 << 23)
    error = bifrost.refuses("convert", made.write(), "-o", "x.npy")
    assert "clocks disagree" in error
    assert "thread 1" in error

    other = Recording(nbit=4)
    mixed = [frame for i in range(12) for frame in (made.frames[i][0], other.frames[i][1])]
    assert "threads 0 and 1 differ" in bifrost.refuses("info", made.write(frames=mixed))
    assert "Mark 5B" in bifrost.refuses("info", Recording(edv=0xAB).write())
    wide = [changed(row[0], 3, 14 << 26) for row in made.frames]
    assert "16 bits" in bifrost.refuses("info", made.write(frames=wide))


@pytest.mark.parametrize("parts", [1, 2])
def test_spectra_are_of_the_levels(bifrost, parts):
    made = Recording(parts=parts)
    options = "--nfft", 32, "--nint", 5, "--pol", "IQUV", "--first-mhz", 1400
    bifrost("spectrometer", made.write(), "-o", "x.fil", *options)
    header, data = read_sigproc("x.fil")
    assert_close(data, spectra(made.values.swapaxes(1, 2), 32, 5, "IQUV"))
    assert header["fch1"] == pytest.approx(1400 - 0.02)
    assert header["foff"] == pytest.approx(made.rate / 32e6)
    assert header["tstart"] == pytest.approx(60310 + 1000 / 86400, abs=1e-11)


def test_values_that_are_no_levels_need_a_scale(bifrost):
    voltages = random_voltages((1000, 4, 2))
    write_guppi("in.raw", voltages, 500)
    assert "--scale" in bifrost.refuses("convert", "in.raw", "-o", "x.vdif", "--nbits", 2)
    bifrost("convert", "in.raw", "-o", "x.vdif", "--nbits", 2, "--scale", 0.03)
    parts = voltages.swapaxes(1, 2).copy().view(float) * 0.03
    nearest = levels(np.digitize(parts, [-2.1582525, 0, 2.1582525]), 2).view(complex)
    assert_close(bifrost.samples_of("x.vdif"), nearest, 1e-6)


def test_two_frames_that_claim_one_time_are_both_left_out(bifrost):
    made = Recording()
    made.frames[3][1] = changed(made.frames[3][1], 1, 4)
    values = bifrost.samples_of(made.write(), says="share their time")
    assert_close(values, made.without((3, 1), (7, 1)), 1e-6)


@pytest.mark.parametrize("bit", [8, 16], ids=["earlier", "later"])
def test_a_time_that_is_some_seconds_off_does_not_stretch_the_stream(bifrost, bit):
    made = Recording()
    made.frames[3][1] = changed(made.frames[3][1], 0, bit)
    values = bifrost.samples_of(made.write(), says="have a time that does not fit")
    assert_close(values, made.without((3, 1)), 1e-6)


def test_a_whole_set_far_ahead_of_its_place_costs_only_itself(bifrost):
    made = Recording(nset=1700, ids=range(4), nbit=8, nword=2000)
    made.frames[9] = [changed(frame, 0, 16) for frame in made.frames[9]]
    values = bifrost.samples_of(made.write(), "--nsample", 160_000, says="does not fit")
    assert_close(values, made.without(*[(9, k) for k in range(4)])[:160_000], 1e-6)


def test_every_header_must_state_the_same_rate_and_station(bifrost):
    made = Recording()
    made.frames[0][0] = changed(changed(made.frames[0][0], 0, 1 << 31), 4, 64)
    made.frames[5][0] = changed(made.frames[5][0], 3, 1)
    made.frames[6][1] = changed(made.frames[6][1], 4, 64)
    values = bifrost.samples_of(made.write(), says="another tuning, rate, station")
    assert_close(values, made.without((0, 0), (5, 0), (6, 1)), 1e-6)
    assert bifrost.json("info", "x.vdif")["sample_rate_hz"] == made.rate

    mixed = [frame for a, b in Recording().frames for frame in (a, changed(b, 4, 64))]
    assert "and thread 1 one of" in bifrost.refuses("info", made.write(frames=mixed))


def test_a_rate_that_only_one_second_shows_gets_a_warning(bifrost):
    assert "warning" in bifrost("info", Recording(edv=0, first=95).write()).stderr
    assert "warning" not in bifrost("info", Recording(120, edv=0, first=95).write()).stderr


def test_a_part_of_threads_that_are_bands_keeps_its_frequencies(bifrost):
    name = Recording(ids=range(4), nbit=4, nchan=4, parts=2).write()
    bands = name, "--first-mhz", 1000, "--step-mhz", 1, "--thread-axis", "freq", "-o", "x.dada"
    assert "holes" in bifrost.refuses("convert", *bands, "--select", "freq=0:2")
    bifrost("convert", *bands, "--select", "thread=2:4")
    assert bifrost.json("info", "x.dada")["first_chan_mhz"] == 1008


def test_captured_codes_keep_their_levels_when_a_sample_is_less_than_a_byte(bifrost):
    made = Recording(nset=40)
    bifrost("capture", "--packets", made.write(), "--format", "vdif", "--nsrc", 2, "-o", "x.dada")
    bifrost("convert", "x.dada", "-o", "y.vdif")
    assert_close(bifrost.samples_of("y.vdif"), made.values, 1e-6)
    bifrost("spectrometer", "x.dada", "-o", "x.fil", "--nfft", 32, "--nint", 5)
    assert_close(read_sigproc("x.fil")[1], spectra(made.values.swapaxes(1, 2), 32, 5))
