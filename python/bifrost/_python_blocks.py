"""The classes to derive from."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from bifrost import _native
from bifrost._block import Block
from bifrost._drivers import BlockSequence, ConsumerDriver, SourceDriver
from bifrost._frames import FrameSpan
from bifrost._headers import Header
from bifrost.memory import space_accessible
from bifrost.ndarray import memset_array
from bifrost.ring2 import Ring


class _PythonBlock(Block):
    # If not, the engine copies each gulp of a stream in cuda to and from the host.
    _takes_device_memory = True

    def _missing(self, method: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} must define {method}")

    def _driven_by(self, driver: object, noutput: int | None) -> _native.LooseBlock:
        spaces = {ring.space for ring in self.orings}
        if len(spaces) > 1 or any(ring.owner is not self for ring in self.orings):
            raise ValueError(
                f"the outputs of {self.name} must come from its create_ring, and be in one space"
            )
        self._driver = driver
        has_copies = self._engine_options()["guarantee"] is False or (
            not self._takes_device_memory
            and any(ring.space == "cuda" for ring in self.irings + self.orings)
        )
        return _native.LooseBlock.driven(
            driver,
            self._type_name,
            noutput,
            spaces.pop() if spaces else None,
            self._takes_device_memory,
            has_copies,
        )

    @property
    def oring(self) -> Ring:
        return self.orings[0]

    @oring.setter
    def oring(self, ring: Ring) -> None:
        self.orings[:1] = [ring]


class SourceBlock(_PythonBlock):
    """Makes one sequence for each of `sourcenames`.

    The default space is cuda_host where there is a GPU, and system elsewhere.
    """

    def __init__(
        self,
        sourcenames: Iterable[Any],
        gulp_nframe: int,
        space: str | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__([], *args, gulp_nframe=gulp_nframe, **kwargs)
        self.sourcenames = sourcenames
        self.orings = [
            self.create_ring(space=space or ("cuda_host" if _native.gpu_count() else "system"))
        ]

    def create_reader(self, sourcename: Any) -> AbstractContextManager[Any]:
        """Opens a source. What the context gives is passed to the other two methods."""
        raise self._missing("create_reader")

    def on_sequence(self, reader: Any, sourcename: Any) -> Sequence[Header]:
        """Returns a list of one header."""
        raise self._missing("on_sequence")

    def on_data(self, reader: Any, ospans: list[FrameSpan]) -> Sequence[int]:
        """Fills `ospans[0].data`, and returns a list of one frame count. 0 ends the sequence."""
        raise self._missing("on_data")

    def _for_engine(self) -> _native.LooseBlock:
        if len(self.orings) != 1:
            raise ValueError(f"{self.name} has {len(self.orings)} outputs, but a source has one")
        return self._driven_by(SourceDriver(self), None)


def _follows_accumulate(block: Block) -> bool:
    """The original's gives one sum at a time, and blocks after it count on that."""
    feeder: Any = block.irings[0].owner if block.irings else None
    if (kind := getattr(feeder, "_kind", None)) is None:
        return False
    return kind["name"] == "accumulate" or (not feeder.gulp_nframe and _follows_accumulate(feeder))


class _Consumer(_PythonBlock):
    _expects_originals_gulps = True
    # Whether the methods take and give lists.
    _uses_lists = False

    def __init__(
        self, irings: Sequence[Any], guarantee: bool | None = None, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(irings, *args, guarantee=guarantee, **kwargs)
        self.orings = [self.create_ring(space=ring.space) for ring in self.irings]

    def define_valid_input_spaces(self) -> Any:
        """'any', or the spaces in which it can work; with several inputs, a list of those."""
        return "any"

    def _for_engine(self) -> _native.LooseBlock:
        valid = self.define_valid_input_spaces()
        if isinstance(valid, str) or (
            all(isinstance(each, str) for each in valid)
            and (len(valid) != len(self.irings) or not self._uses_lists)
        ):
            valid = [valid] * len(self.irings)
        for ring, spaces in zip(self.irings, valid, strict=True):
            if not space_accessible(ring.space, spaces):
                raise ValueError(
                    f"{self.name} works in {spaces}, but its input is in {ring.space}: add a "
                    f"copy block (added at {self._added_at})"
                )
        return self._driven_by(ConsumerDriver(self), len(self.orings))

    def _engine_options(self) -> dict[str, Any]:
        options = super()._engine_options()
        if self._expects_originals_gulps and not self.gulp_nframe and _follows_accumulate(self):
            options["gulp_nframe"] = 1
        return options

    def _on_input_end(self) -> None:
        """Called once, however the run ends."""


class MultiTransformBlock(_Consumer):
    """Reads several streams in step. It has one output for each, unless it sets `orings`."""

    _uses_lists = True

    def on_sequence(self, iseqs: list[BlockSequence]) -> Sequence[Header]:
        """Returns the headers of the outputs."""
        raise self._missing("on_sequence")

    def on_data(
        self, ispans: list[FrameSpan], ospans: list[FrameSpan]
    ) -> Sequence[int | None] | None:
        """Returns how many frames of each output to commit, or None for all."""
        raise self._missing("on_data")

    def on_sequence_end(self, iseqs: list[BlockSequence]) -> None:
        pass

    def define_output_nframes(self, input_nframes: list[int]) -> Sequence[int]:
        return input_nframes[:1] * len(self.orings)

    def define_input_overlap_nframe(self, iseqs: list[BlockSequence]) -> Sequence[int]:
        """How many frames of the next gulp each call also sees. All inputs must agree."""
        return [0] * len(iseqs)

    def on_skip(self, islices: list[slice], ospans: list[FrameSpan]) -> None:
        """Called in place of `on_data` for gulps that were overrun. They become flagged zeros."""
        for ospan in ospans:
            memset_array(ospan.data, 0)


class _SingleInput(_Consumer):
    def __init__(self, iring: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__([iring], *args, **kwargs)
        self.iring = self.irings[0]

    def on_sequence_end(self, iseq: BlockSequence) -> None:
        pass

    def define_input_overlap_nframe(self, iseq: BlockSequence) -> int:
        """How many frames of the next gulp each call also sees."""
        return 0


class TransformBlock(_SingleInput):
    """One stream in, and one out, by default in the same space."""

    def on_sequence(self, iseq: BlockSequence) -> Header:
        """Returns the output's header. `iseq.header` is the input's."""
        raise self._missing("on_sequence")

    def on_data(self, ispan: FrameSpan, ospan: FrameSpan) -> int | None:
        """Returns how many frames to commit, or None for all. The next call gets the rest."""
        raise self._missing("on_data")

    def define_output_nframes(self, input_nframe: int) -> int:
        return input_nframe

    def on_skip(self, islice: slice, ospan: FrameSpan) -> None:
        """Called in place of `on_data` for a gulp that was overrun. It becomes flagged zeros."""
        memset_array(ospan.data, 0)


class SinkBlock(_SingleInput):
    """One stream in, and none out."""

    def __init__(self, iring: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(iring, *args, **kwargs)
        self.orings = []

    def on_sequence(self, iseq: BlockSequence) -> None:
        pass

    def on_data(self, ispan: FrameSpan) -> None:
        raise self._missing("on_data")

    def on_skip(self, islice: slice) -> None:
        """Called in place of `on_data` for a gulp that was overrun. The status counts it."""
