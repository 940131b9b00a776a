"""Chains of blocks, each fed by the one before."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bifrost import blocks, views
from bifrost._block import Stream
from bifrost._chain_members import ChainedBlocks, ChainedViews, starts_a_chain
from bifrost._iteration import Gulp


class BlockChainer:
    """Passes `last_block` to each new block or view. `copy.copy` of it starts a branch.

        bc = bf.BlockChainer()
        bc.blocks.read_wav(["audio_file.wav"], gulp_nframe=4096)
        bc.views.split_axis("time", 256, label="fine_time")
        bc.custom(MyBlock)(gain=2)

    After a sink, the chain goes on from that sink's input.
    """

    def __init__(self, last_block: Any = None) -> None:
        self.last_block = last_block

    @property
    def blocks(self) -> ChainedBlocks:
        return ChainedBlocks(blocks, self.custom)

    @property
    def views(self) -> ChainedViews:
        return ChainedViews(views, self.custom)

    def _tip(self) -> Any:
        if self.last_block is None:
            raise ValueError("the chain is empty: start it with a source")
        is_sink = (
            isinstance(self.last_block, Stream) and getattr(self.last_block, "orings", None) == []
        )
        return self.last_block.irings[0] if is_sink else self.last_block

    def custom(self, func: Callable[..., Any]) -> Callable[..., Any]:
        """Makes any function or class that gives a block a link of the chain."""

        def chained(*args: Any, **kwargs: Any) -> Any:
            is_ours = getattr(func, "__module__", "").startswith("bifrost.")
            if not starts_a_chain(func) and (self.last_block is not None or is_ours):
                args = (self._tip(), *args)
            self.last_block = func(*args, **kwargs)
            return self.last_block

        return chained

    def print_header(self, **options: Any) -> Any:
        """Prints each header at this point, and leaves `last_block` as it is."""
        return blocks.print_header(self._tip(), **options)

    def gulps(self, **options: Any) -> Iterator[Gulp]:
        """Runs the pipeline, and gives each gulp at this point with its header and its gaps."""
        return Stream.gulps(self._tip(), **options)

    def __iter__(self) -> Iterator[np.ndarray[Any, Any]]:
        """Runs the pipeline, and gives each gulp at this point as an array in system memory."""
        return Stream.__iter__(self)  # type: ignore[arg-type]
