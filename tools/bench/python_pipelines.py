"""Times a pipeline built in Python: chain WAV_FILE, THREADS, or blocks COUNT GULP"""

import contextlib
import sys
import time
from typing import Any

import bifrost as bf
from bifrost.pipeline import BlockSequence, FrameSpan, SinkBlock, SourceBlock, TransformBlock

NGULP = 30_000


def chain_seconds(path: str) -> float:
    start = time.perf_counter()
    with bf.Pipeline(nthread=int(sys.argv[3])) as pipeline:
        bc = bf.BlockChainer()
        bc.blocks.read_wav([path] * 4, gulp_nframe=4096)
        bc.views.split_axis("time", 256, label="fine_time")
        bc.blocks.fft(axes="fine_time", axis_labels="freq")
        bc.blocks.detect(mode="scalar")
        bc.blocks.transpose(["time", "pol", "freq"])
        bc.blocks.quantize("i8")
        pipeline.run()
    return time.perf_counter() - start


# Each takes the arrays of its spans, as any real block does, and does nothing with them.
class Source(SourceBlock):
    def create_reader(self, sourcename: Any) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def on_sequence(self, reader: Any, sourcename: Any) -> list[dict[str, Any]]:
        return [{"_tensor": {"dtype": "u8", "shape": [-1]}}]

    def on_data(self, reader: Any, ospans: list[FrameSpan]) -> list[int]:
        return [len(ospans[0].data) if ospans[0].frame_offset < NGULP * ospans[0].nframe else 0]


class Transform(TransformBlock):
    def on_sequence(self, iseq: BlockSequence) -> dict[str, Any]:
        return iseq.header

    def on_data(self, ispan: FrameSpan, ospan: FrameSpan) -> int:
        return min(len(ispan.data), len(ospan.data))


class Sink(SinkBlock):
    def on_data(self, ispan: FrameSpan) -> None:
        len(ispan.data)


def block_microseconds(nblock: int, gulp_nframe: int) -> float:
    last: Any = Source([None], gulp_nframe, "system")
    for _ in range(nblock - 2):
        last = Transform(last)
    Sink(last)
    start = time.perf_counter()
    bf.get_default_pipeline().run()
    return 1e6 * (time.perf_counter() - start) / NGULP / nblock


if sys.argv[1] == "chain":
    # The first run plans the transforms, as an earlier one has for the baseline.
    print(1 / min(chain_seconds(sys.argv[2]) for _ in range(2)))
else:
    print(block_microseconds(int(sys.argv[2]), int(sys.argv[3])))
