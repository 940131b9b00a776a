"""A quantiser of one's own, between an array and a loop."""

import copy
from typing import Any

import numpy as np

import bifrost as bf
from bifrost.pipeline import BlockSequence, FrameSpan


class Quantizer(bf.pipeline.TransformBlock):
    def __init__(self, iring: Any, dtype: str, scale: float = 1.0, **options: Any) -> None:
        super().__init__(iring, **options)
        self.dtype = dtype
        self.scale = scale

    def on_sequence(self, iseq: BlockSequence) -> dict[str, Any]:
        header = copy.deepcopy(iseq.header)
        header["_tensor"]["dtype"] = self.dtype
        return header

    def on_data(self, ispan: FrameSpan, ospan: FrameSpan) -> None:
        bf.quantize.quantize(ispan.data, ospan.data, self.scale)


bc = bf.BlockChainer()
bc.blocks.source(np.linspace(-2, 2, 9, dtype=np.float32), gulp_nframe=4)
bc.blocks.copy(space="cuda")
bc.custom(Quantizer)("i8", scale=101)
for gulp in bc:
    print(*gulp)
