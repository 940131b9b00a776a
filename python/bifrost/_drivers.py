"""What the engine calls, on a block's own thread, to have a Python block do its work."""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

from bifrost import _native
from bifrost._frames import FrameLayout, FrameSpan
from bifrost._headers import from_engine, to_engine


class BlockSequence:
    """A sequence as a block sees it."""

    def __init__(self, text: str, ring: Any) -> None:
        self.header = header = from_engine(text)
        self.header_size = len(text)
        self._text = text
        self.ring = ring
        self.name: str = header["name"]
        self.time_tag: int = header.get("time_tag", -1)
        self._layout = FrameLayout(header)
        self.tensor = self._layout.as_dict()
        self.nringlet = self._layout.nringlet


def _listed(method: str, answer: Any, count: int) -> list[Any]:
    if not isinstance(answer, list | tuple) or len(answer) != count:
        raise TypeError(f"{method} must return a list of {count}, not {answer!r}")
    return list(answer)


def _count(method: str, answer: Any) -> int:
    try:
        return operator.index(answer)
    except TypeError:
        raise TypeError(f"{method} must return a whole number of frames, not {answer!r}") from None


class SourceDriver:
    def __init__(self, block: Any) -> None:
        self._block = block
        self._names: Iterator[Any] | None = None
        self._contexts = contextlib.ExitStack()
        self.is_left_behind = False

    def next_sequence(self) -> str | None:
        block = self._block
        if self._names is None:
            names = block.sourcenames
            self._names = iter([names] if isinstance(names, str | bytes) else names)
        for name in self._names:
            self._reader = self._contexts.enter_context(block.create_reader(name))
            (header,) = _listed("on_sequence", block.on_sequence(self._reader, name), 1)
            self._sequence = BlockSequence(to_engine(header, "on_sequence"), block.orings[0])
            return None if self.is_left_behind else self._sequence._text
        return None

    def fill(self, region: _native.Region) -> int:
        (count,) = _listed(
            "on_data", self._block.on_data(self._reader, [FrameSpan(self._sequence, region)]), 1
        )
        return 0 if self.is_left_behind else _count("on_data", count)

    def end_sequence(self) -> None:
        self._contexts.close()

    abort = end_sequence


class ConsumerDriver:
    def __init__(self, block: Any) -> None:
        self._block = block
        self._uses_lists: bool = block._uses_lists
        self._inputs: list[BlockSequence] = []
        self._outputs: list[BlockSequence] = []
        self._overlap = 0
        self._lookaheads: list[int] = []

    def _ask(self, method: str, arguments: list[Any], count: int) -> list[Any]:
        """Calls a method that takes and gives either lists or single items."""
        if not self._uses_lists:
            return [getattr(self._block, method)(arguments[0])] * count
        answer = getattr(self._block, method)(arguments)
        return _listed(method, answer, count) if count else []

    def _rooms(self, nframe: int) -> list[int]:
        if not self._outputs:
            return []
        answer = self._ask(
            "define_output_nframes", [nframe] * len(self._inputs), len(self._outputs)
        )
        return [_count("define_output_nframes", each) for each in answer]

    def begin_sequence(self, headers: list[str]) -> tuple[list[str], int, int, list[int]]:
        """Returns the outputs' headers, the gulp, the overlap, and the outputs' overlaps."""
        block = self._block
        self._inputs = [BlockSequence(*pair) for pair in zip(headers, block.irings, strict=True)]
        offered = self._inputs[0].header["gulp_nframe"]
        given = self._ask("on_sequence", self._inputs, len(block.orings))
        self._outputs = [
            BlockSequence(to_engine(header, "on_sequence"), ring)
            for header, ring in zip(given, block.orings, strict=True)
        ]
        overlaps = self._ask("define_input_overlap_nframe", self._inputs, len(self._inputs))
        if len(set(overlaps)) > 1:
            raise ValueError(f"the overlaps are {overlaps}, but must be the same for all inputs")
        self._overlap = _count("define_input_overlap_nframe", overlaps[0])
        self._lookaheads = self._rooms(self._overlap) if self._overlap else [0] * len(self._outputs)
        gulp = operator.index(block.gulp_nframe or offered)
        return [each._text for each in self._outputs], gulp, self._overlap, self._lookaheads

    def output_nframes(self, nframe: int) -> list[int]:
        rooms = self._rooms(nframe + self._overlap)
        return [room - lookahead for room, lookahead in zip(rooms, self._lookaheads, strict=True)]

    def process(
        self, inputs: list[_native.Region], outputs: list[_native.Region]
    ) -> list[int | None] | None:
        """Returns the frames to commit, where None means all."""
        if self._uses_lists:
            ospans = list(map(FrameSpan, self._outputs, outputs))
            answer = self._block.on_data(list(map(FrameSpan, self._inputs, inputs)), ospans)
            counts = (
                [None] * len(ospans) if answer is None else _listed("on_data", answer, len(ospans))
            )
            return [
                span._ncommit if count is None else _count("on_data", count)
                for span, count in zip(ospans, counts, strict=True)
            ]
        if not outputs:
            self._block.on_data(FrameSpan(self._inputs[0], inputs[0]))
            return None
        ospan = FrameSpan(self._outputs[0], outputs[0])
        count = self._block.on_data(FrameSpan(self._inputs[0], inputs[0]), ospan)
        return [ospan._ncommit if count is None else _count("on_data", count)]

    def skip(self, inputs: list[_native.Region], outputs: list[_native.Region]) -> None:
        spans = map(FrameSpan, self._inputs, inputs)
        lost = [slice(span.frame_offset, span.frame_offset + span.nframe) for span in spans]
        ospans = list(map(FrameSpan, self._outputs, outputs))
        self._block.on_skip(*((lost, ospans) if self._uses_lists else (lost[0], *ospans)))

    def end_sequence(self) -> None:
        self._ask("on_sequence_end", self._inputs, 0)

    def end_input(self) -> None:
        self._block._on_input_end()

    abort = end_input
