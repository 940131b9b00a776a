"""The spectrometer as a GNU Radio flow graph, for `bifrost bench`.

Arguments: FILE NFFT NINT BUFFER_BYTES. It prints million complex samples a second, or, if
BUFFER_BYTES is "tune", the best buffer size. Only the flow graph's run is timed, and block headers
count as samples: both favour GNU Radio.
"""

import os
import sys
import time

BUFFER_SIZES = (1 << 16, 1 << 17, 1 << 18, 1 << 19, 1 << 20, 1 << 22)
TUNING_BYTES = 1 << 28


def rate(path: str, nfft: int, nint: int, buffer_bytes: int, file_bytes: int) -> float:
    from gnuradio import blocks, fft, gr

    graph = gr.top_block()

    def connect(start: object, *stages: gr.basic_block) -> gr.basic_block:
        for stage in stages:
            items = buffer_bytes // stage.output_signature().sizeof_stream_item(0)
            stage.set_min_output_buffer(max(items, 4))
        graph.connect(*([] if start is None else [start]), *stages)
        return stages[-1]

    # Two 8-bit complex samples pass for one pair of 16-bit numbers, which lets a vectorised block
    # part the polarisations. The plain deinterleave block copies item by item, and is slower.
    pairs = connect(
        None,
        blocks.file_source(gr.sizeof_short * 2, path, False, 0, file_bytes // 4),
        blocks.interleaved_short_to_complex(True),
        blocks.complex_to_float(),
    )
    total = blocks.add_ff(nfft)
    for pol in range(2):
        spectra = connect(
            (pairs, pol),
            blocks.float_to_short(),
            blocks.interleaved_char_to_complex(True),
            blocks.stream_to_vector(gr.sizeof_gr_complex, nfft),
            fft.fft_vcc(nfft, True, [], True),
            blocks.complex_to_mag_squared(nfft),
            blocks.integrate_ff(nint, nfft),
        )
        graph.connect(spectra, (total, pol))
    graph.connect(total, blocks.file_sink(gr.sizeof_float * nfft, path + ".gnuradio"))
    start = time.perf_counter()
    graph.run()
    return file_bytes / 2 / (time.perf_counter() - start) / 1e6


def main() -> int:
    # GNU Radio logs to standard output, which is to carry only the result.
    result = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    path, nfft, nint, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
    with result:
        if size == "tune":
            best = max(BUFFER_SIZES, key=lambda each: rate(path, nfft, nint, each, TUNING_BYTES))
            print(best, file=result)
        else:
            print(rate(path, nfft, nint, int(size), os.path.getsize(path)), file=result)
    return 0


if __name__ == "__main__":
    sys.exit(main())
