"""The file formats in plain NumPy, from their specifications: what the product is held to."""

import struct
from pathlib import Path

import numpy as np

TWO_BIT_LEVELS = np.array([3.335875, 1, -1, -3.335875])
SIGPROC_TEXT = {"source_name", "rawdatafile"}
SIGPROC_REAL = {"tstart", "tsamp", "fch1", "foff", "refdm", "period", "fchannel"}
SIGPROC_REAL |= {"src_raj", "src_dej", "az_start", "za_start"}


def _sigproc_code(key):
    return "<d" if key in SIGPROC_REAL else "<b" if key == "signed" else "<i"


def sigproc_header(fields):
    def text(word):
        return struct.pack("<i", len(word.encode())) + word.encode()

    parts = [text("HEADER_START")]
    for key, value in fields.items():
        if value is None:
            continue
        for each in value if isinstance(value, list) else [value]:
            parts.append(text(key))
            parts.append(
                text(each) if key in SIGPROC_TEXT else struct.pack(_sigproc_code(key), each)
            )
    return b"".join(parts) + text("HEADER_END")


def write_sigproc(path, data, nbits=8, **fields):
    """`data` is [time, pol, freq]. A field set to None is left out."""
    header = {"data_type": 1, "nchans": data.shape[2], "nifs": data.shape[1], "nbits": nbits}
    header |= {"tstart": 60000.5, "tsamp": 0.001, "fch1": 1500.0, "foff": -0.5} | fields
    if nbits < 8:
        bits = (data.reshape(-1, 1).astype(np.uint8) >> np.arange(nbits)) & 1
        payload = np.packbits(bits, bitorder="little")
    else:
        payload = data.astype({8: "u1", 16: "<u2", 32: "<f4"}[nbits])
    Path(path).write_bytes(sigproc_header(header) + payload.tobytes())


def read_sigproc(path):
    with open(path, "rb") as file:

        def number(code):
            return struct.unpack(code, file.read(struct.calcsize(code)))[0]

        def text():
            return file.read(number("<i")).decode()

        assert text() == "HEADER_START"
        header = {}
        while (key := text()) != "HEADER_END":
            header[key] = text() if key in SIGPROC_TEXT else number(_sigproc_code(key))
        payload = np.fromfile(file, np.uint8)
    nbits = header["nbits"]
    if nbits < 8:
        data = np.unpackbits(payload, bitorder="little").reshape(-1, nbits) @ 2 ** np.arange(nbits)
    else:
        kind = "f" if nbits == 32 else "i" if header.get("signed") else "u"
        data = payload.view(f"<{kind}{nbits // 8}")
    return header, data.reshape(-1, header["nifs"], header["nchans"])


def random_voltages(shape, nbits=8, seed=0):
    """[time, freq, pol], with every value that the width has."""
    codes = np.random.default_rng(seed).integers(0, 2**nbits, (*shape, 2))
    parts = TWO_BIT_LEVELS[codes] if nbits == 2 else codes - 2 ** (nbits - 1)
    return parts[..., 0] + 1j * parts[..., 1]


def _guppi_payload(block, nbits):
    parts = np.stack([block.real, block.imag], axis=-1).ravel()
    if nbits >= 8:
        return parts.astype(f"<i{nbits // 8}").tobytes()
    codes = np.abs(parts[:, None] - TWO_BIT_LEVELS).argmin(1) if nbits == 2 else parts.astype(int)
    return np.packbits((codes[:, None] >> np.arange(nbits)[::-1]) & 1).tobytes()


def guppi_blocks(voltages, nsample, nbits=8, packets_per_block=4, **cards):
    """The bytes of each block. A card set to None is left out."""
    _, nchan, npol = voltages.shape
    hop = nsample - cards.get("OVERLAP", 0)
    sample_bytes = nchan * npol * 2 * nbits / 8
    blocks = []
    for number, start in enumerate(range(0, len(voltages) - nsample + 1, hop)):
        header = {"BACKEND": "GUPPI", "OBSNCHAN": nchan, "NPOL": npol**2, "NBITS": nbits}
        header |= {"OBSFREQ": 1400.0, "OBSBW": nchan * 2.5, "TBIN": 4e-7, "PKTFMT": "1SFA"}
        header |= {"STT_IMJD": 60000, "STT_SMJD": 3600, "PKTIDX": packets_per_block * number}
        header |= {"BLOCSIZE": int(nsample * sample_bytes), "PKTSIZE": int(hop * sample_bytes / 4)}
        header |= cards
        lines = [f"{key:<8}= {value!r:>20}" for key, value in header.items() if value is not None]
        text = "".join(line.ljust(80) for line in [*lines, "END"]).encode()
        if int(header.get("DIRECTIO", 0)):
            text += bytes(-len(text) % 512)
        block = voltages[start : start + nsample]
        by_time = header["PKTFMT"] == "SIMPLE"
        blocks.append(text + _guppi_payload(block if by_time else block.swapaxes(0, 1), nbits))
    return blocks


def write_guppi(path, voltages, nsample, nbits=8, **cards):
    Path(path).write_bytes(b"".join(guppi_blocks(voltages, nsample, nbits, **cards)))


def read_guppi(path):
    """The first header, and [time, freq, pol]. Only for files without overlap."""
    headers, blocks = [], []
    with open(path, "rb") as file:
        while file.peek(1):
            header = {}
            while not (card := file.read(80).decode()).startswith("END "):
                header[card[:8].strip()] = card[9:].strip(" '")
            if int(header.get("DIRECTIO", 0)):
                file.read(-file.tell() % 512)
            payload = np.frombuffer(file.read(int(header["BLOCSIZE"])), np.uint8)
            nbits = int(header["NBITS"])
            if nbits >= 8:
                parts = payload.view(f"<i{nbits // 8}").astype(float)
            else:
                codes = np.unpackbits(payload).reshape(-1, nbits) @ 2 ** np.arange(nbits)[::-1]
                parts = TWO_BIT_LEVELS[codes] if nbits == 2 else (codes ^ 8) - 8.0
            shape = (int(header["OBSNCHAN"]), -1, min(2, int(header["NPOL"])))
            headers.append(header)
            blocks.append(parts.view(complex).reshape(shape).swapaxes(0, 1))
    return headers[0], np.concatenate(blocks)


def spectra(voltages, nfft, nint, pol="I"):
    """[time, freq, pol] to [time, pol, freq], in double precision."""
    count = len(voltages) // (nfft * nint)
    shaped = voltages[: count * nint * nfft].reshape(count, nint, nfft, *voltages.shape[1:])
    if np.iscomplexobj(voltages):
        bins = np.fft.fftshift(np.fft.fft(shaped.astype(complex), axis=2), axes=2)
    else:
        bins = np.fft.rfft(shaped.astype(float), axis=2)
    power = np.abs(bins) ** 2
    products = [power.sum(-1)]
    if pol != "I":
        xx, yy, xy = power[..., 0], power[..., 1], bins[..., 0] * bins[..., 1].conj()
        stokes = [xx + yy, xx - yy, 2 * xy.real, -2 * xy.imag]
        products = stokes if pol == "IQUV" else [xx, yy, xy.real, -xy.imag]
    sums = np.stack(products, axis=1).sum(2)
    return sums.swapaxes(2, 3).reshape(count, len(products), -1)


def assert_close(actual, expected, tolerance=1e-5):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()
