"""Blocks that are written in Python."""

import contextlib
import ctypes
import gc
import itertools
import os
import threading
import traceback
import weakref

import numpy as np
import pytest
from support import LIMIT_S, collected, host, normal

import bifrost as bf
from bifrost.pipeline import (
    MultiTransformBlock,
    PipelineInitError,
    SinkBlock,
    SourceBlock,
    TransformBlock,
)

VALUES = normal(23, 3)


class Counter(SourceBlock):
    """Each name is a number of frames."""

    def __init__(self, lengths, gulp_nframe=5, *args, **kwargs):
        super().__init__(lengths, gulp_nframe, *args, **kwargs)
        self.closed = []

    @contextlib.contextmanager
    def create_reader(self, length):
        yield length
        self.closed.append(length)

    def on_sequence(self, reader, length):
        return [
            {
                "time_tag": 7,
                "length": np.int64(length),
                "pair": (1, 2),
                "_tensor": {"dtype": "i32", "shape": [-1]},
            }
        ]

    def on_data(self, length, ospans):
        (ospan,) = ospans
        count = min(ospan.nframe, length - ospan.frame_offset)
        ospan.data[:count] = np.arange(count) + ospan.frame_offset
        return [count]


class Recorder(SinkBlock):
    def __init__(self, iring, **options):
        super().__init__(iring, **options)
        self.headers, self.sequences, self.ended = [], [], []

    def on_sequence(self, iseq):
        self.headers.append(iseq.header)
        self.sequences.append([])

    def on_data(self, ispan):
        self.sequences[-1] += host(ispan.data).tolist()

    def on_sequence_end(self, iseq):
        self.ended.append(iseq.name)


class Passing(TransformBlock):
    def on_sequence(self, iseq):
        return iseq.header

    def on_data(self, ispan, ospan):
        ospan.data[...] = ispan.data


def run():
    bf.get_default_pipeline().run()


def test_each_sequence_arrives_whole_with_its_header(space):
    source = Counter([12, 0, 3], space=space)
    sink = Recorder(Passing(source, gulp_nframe=2), gulp_nframe=7)
    run()
    assert sink.sequences == [list(range(12)), [], [0, 1, 2]]
    assert source.closed == [header["length"] for header in sink.headers] == [12, 0, 3]
    assert sink.ended == [f"unnamed-sequence-{number}" for number in range(3)]
    assert (sink.headers[0]["pair"], sink.headers[2]["time_tag"]) == ([1, 2], 7)


def test_a_source_with_no_names_finishes_at_once():
    sink = Recorder(Counter([]))
    run()
    assert sink.sequences == []


def test_spans_are_the_rings_own_memory(space):
    addresses = {"written": [], "read": []}

    class Writer(Passing):
        def on_data(self, ispan, ospan):
            addresses["written"].append(ospan.data.ctypes.data)
            assert (ospan.data.bf.space, ispan.shape, str(ospan.dtype)) == (
                space,
                [ispan.nframe],
                "i32",
            )
            with pytest.raises(ValueError, match="read-only"):
                ispan.data[0] = 1

    class Reader(SinkBlock):
        def on_data(self, ispan):
            addresses["read"].append(ispan.data.ctypes.data)

    Reader(Writer(Counter([20], space=space)))
    run()
    assert addresses["read"] == addresses["written"] != []


def test_an_output_in_another_space(space):
    class Mover(Passing):
        def __init__(self, iring):
            super().__init__(iring)
            self.orings = [self.create_ring(space=space)]

    class OnlyOnGpu(Recorder):
        def define_valid_input_spaces(self):
            return ("cuda",)

    sink = OnlyOnGpu(Mover(Counter([9], space="cuda_host")))
    if space == "system":
        with pytest.raises(ValueError, match="add a copy block"):
            run()
    else:
        run()
        assert sink.sequences == [list(range(9))]


@pytest.mark.parametrize("gulp_nframe", [1, 4, 50])
def test_overlap_gives_a_moving_sum(gulp_nframe):
    class MovingSum(Passing):
        def define_input_overlap_nframe(self, iseq):
            return 2

        def on_data(self, ispan, ospan):
            assert ospan.nframe == ispan.nframe <= gulp_nframe + 2
            ospan.data[:-2] = ispan.data[:-2] + ispan.data[1:-1] + ispan.data[2:]

    header, sums = collected(MovingSum(bf.blocks.source(VALUES, 6), gulp_nframe=gulp_nframe))
    assert header["gulp_nframe"] == gulp_nframe
    assert (sums == VALUES[:-2] + VALUES[1:-1] + VALUES[2:]).all()


def test_what_is_not_committed_is_given_again():
    class Accumulator(Passing):
        def on_sequence(self, iseq):
            self.gulp_nframe = 1
            return iseq.header

        def on_data(self, ispan, ospan):
            if ispan.frame_offset % 4 == 0:
                ospan.data[...] = 0
            ospan.data += ispan.data
            return int(ispan.frame_offset % 4 == 3)

    assert collected(Accumulator(Counter([18])))[1].tolist() == [6, 22, 38, 54]


def test_several_inputs_and_outputs_with_ringlets():
    class SumAndDifference(MultiTransformBlock):
        def on_sequence(self, iseqs):
            return [iseq.header for iseq in iseqs]

        def on_data(self, ispans, ospans):
            ospans[0].data[...] = ispans[0].data + ispans[1].data
            ospans[1].data[...] = ispans[0].data - ispans[1].data

    block = SumAndDifference(
        [bf.blocks.transpose(bf.blocks.source(each, 4), (1, 0)) for each in (VALUES, 3 * VALUES)]
    )
    differences = []
    bf.blocks.sink(block.orings[1], differences.append)
    assert (collected(block)[1] == (VALUES + 3 * VALUES).T).all()
    assert (np.concatenate(differences, 1) == (VALUES - 3 * VALUES).T).all()


def test_an_overrun_block_is_told_and_its_output_flagged():
    source_ended = threading.Event()
    skipped = []

    def frames():
        yield np.arange(1, 3 * 40_000 + 1, dtype=np.int32).reshape(-1, 3)
        source_ended.set()

    class Late(Passing):
        def on_data(self, ispan, ospan):
            assert source_ended.wait(LIMIT_S)
            super().on_data(ispan, ospan)

        def on_skip(self, islice, ospan):
            skipped.append(islice)
            super().on_skip(islice, ospan)

    late = Late(bf.blocks.source(frames(), 1000), guarantee=False, buffer_factor=3)
    gulps = list(late.gulps())
    expected = np.arange(1, 3 * 40_000 + 1).reshape(-1, 3)
    for gulp in gulps:
        for gap in gulp.gaps:
            expected[gulp.frame_offset :][gap.where] = 0
    assert (np.concatenate([gulp.data for gulp in gulps]) == expected).all()
    assert (
        late.status()["frames_lost"] == (expected[:, 0] == 0).sum() >= 1000 * len(skipped) > 30_000
    )


class Failing(Passing):
    def __init__(self, iring, method, error):
        super().__init__(iring)

        def fail_here(*arguments):
            raise error

        setattr(self, method, fail_here)


@pytest.mark.parametrize(
    "method", ["on_sequence", "on_data", "on_sequence_end", "define_output_nframes"]
)
def test_an_exception_comes_out_of_run_with_its_traceback(method):
    block = Failing(Counter(itertools.repeat(50)), method, FileNotFoundError(2, "gone", "x"))
    bf.blocks.write_npy(block, filename="x.npy")
    with pytest.raises(FileNotFoundError) as caught:
        run()
    assert caught.value.filename == "x"
    text = "".join(traceback.format_exception(caught.value))
    assert "in fail_here" in text
    assert f"in {block.name}, which was added at {__file__}" in text
    assert isinstance(caught.value, PipelineInitError) == (
        method in ("on_sequence", "define_output_nframes")
    )


def test_an_exception_in_a_view_or_of_an_odd_class_comes_out_too():
    class OddError(Exception):
        def __init__(self, one, two):
            super().__init__("odd")

    def refuse(header):
        raise OddError(1, 2)

    Recorder(bf.views.custom(Counter([5]), refuse))
    with pytest.raises(PipelineInitError, match="odd") as caught:
        run()
    assert isinstance(caught.value.__cause__, OddError)


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("on_sequence", None, "must give a header"),
        ("on_sequence", {}, "no '_tensor'"),
        ("on_sequence", {"_tensor": {"dtype": "f32", "shape": [3]}}, "header from on_sequence"),
        ("on_sequence", {"x": {1}, "_tensor": {"dtype": "f32", "shape": [-1]}}, "'x': a set"),
        ("on_data", 6, "cannot commit 6"),
        ("on_data", 1.5, "whole number"),
        ("define_output_nframes", -1, "negative"),
    ],
)
def test_a_wrong_answer_is_named(method, answer, message):
    setattr(Passing(Counter([9])), method, lambda *arguments: answer)
    with pytest.raises((TypeError, ValueError, bf.BlockError), match=message):
        run()


def test_a_failure_wakes_a_source_that_waits_and_outlasts_one_that_does_not():
    never = threading.Event()

    class Waiting(Counter):
        def on_data(self, length, ospans):
            is_waiting.release()
            (self.shutdown_event if length else never).wait(LIMIT_S)
            return [0]

    def fail(gulp):
        assert is_waiting.acquire(timeout=LIMIT_S)
        assert is_waiting.acquire(timeout=LIMIT_S)
        raise KeyError("first")

    is_waiting = threading.Semaphore(0)
    polite, _ = Waiting([1]), Waiting([0])
    bf.blocks.sink(Counter([5]), fail)
    polite.pipeline.shutdown_timeout = 0.2
    with pytest.raises(KeyError, match="first"):
        run()
    assert polite.shutdown_event.is_set()
    never.set()


def test_shutdown_drains_even_behind_a_source_that_is_stuck():
    never = threading.Event()

    def frames():
        yield VALUES
        pipeline.shutdown()
        never.wait(LIMIT_S)

    pipeline = bf.get_default_pipeline()
    pipeline.shutdown_timeout = 0.2
    bf.blocks.write_npy(bf.blocks.source(frames(), 5), filename="x.npy")
    run()
    assert (np.load("x.npy") == VALUES).all()
    never.set()


def test_cancel_raises():
    sink = bf.blocks.sink(Counter(itertools.repeat(5)), lambda gulp: sink.pipeline.cancel())
    with pytest.raises(bf.Cancelled):
        run()


@pytest.mark.parametrize("guarantee", [True, False])
def test_kept_arrays_outlive_their_rings(space, guarantee):
    kept, has_kept = [], threading.Event()

    class Keeper(Passing):
        def on_data(self, ispan, ospan):
            super().on_data(ispan, ospan)
            kept.extend([ispan.data[1:], ospan.data[1:]])
            has_kept.set()

    class Growing(Counter):
        def on_sequence(self, reader, length):
            # A reader with no guarantee might otherwise miss the first sequence.
            assert length == 4 or has_kept.wait(LIMIT_S)
            return [{"_tensor": {"dtype": "i32", "shape": [-1]}, "gulp_nframe": length}]

    source = Growing([4, 1 << 20], None, space)
    pipeline = weakref.ref(Keeper(source, guarantee=guarantee).pipeline)
    run()
    del source
    bf.get_default_pipeline()
    gc.collect()
    assert pipeline() is None
    assert [host(array).size for array in kept[:2]] == [3, 3]
    assert all((host(array) == np.arange(1, 1 << 20)).all() for array in kept[2:])
    assert len(kept) == 4


def test_functions_are_blocks(space):
    chunks = iter([VALUES[:9], VALUES[9:9], VALUES[9:], None])
    chain = bf.BlockChainer()
    chain.blocks.source(
        lambda: next(chunks),
        4,
        labels=["time", "x"],
        scales=[[5, 2], None],
        header={"who": "me"},
        space=space,
    )
    chain.blocks.transform(np.sin)
    chain.blocks.transform(lambda gulp: gulp.argmax(1), dtype="i64", shape=())
    header, values = collected(chain)
    assert values.tolist() == np.sin(VALUES).argmax(1).tolist()
    assert (header["who"], header["_tensor"]["labels"], header["_tensor"]["scales"]) == (
        "me",
        ["time"],
        [[5, 2]],
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (np.fft.fft, "say dtype='cf"),
        (lambda gulp: gulp[::2], "say shape= or header="),
        (print, "returned None"),
    ],
)
def test_a_function_cannot_mislabel_its_result(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        list(bf.blocks.transform(bf.blocks.source(VALUES), function))


def test_leaving_a_loop_drains_the_other_branches():
    source = bf.blocks.source(lambda: VALUES, 23)
    bf.blocks.write_npy(source, filename="x.npy")
    for number, gulp in enumerate(source):
        assert (gulp == VALUES).all()
        if number == 9:
            break
    written = np.load("x.npy").reshape(-1, 23, 3)
    assert len(written) >= 10
    assert (written == VALUES).all()


def test_two_streams_are_iterated_in_step():
    source = Counter([40])
    pairs = list(zip(source, bf.blocks.quantize(source, "i8", 2), strict=True))
    assert [(one[0], two[0]) for one, two in pairs] == [(n, 2 * n) for n in range(0, 40, 5)]
    assert source.pipeline.status()["state"] == "ended"


def test_a_block_keeps_its_thread_locals_and_scopes_share_scratch():
    local, seen = threading.local(), []

    class Counting(SinkBlock):
        def on_data(self, ispan):
            local.count = getattr(local, "count", 0) + 1
            with self.get_temp_storage("system").allocate(100) as scratch:
                seen.append((local.count, scratch.ptr))

    source = Counter([15])
    with bf.block_scope(share_temp_storage=True):
        Counting(source), Counting(source)
    run()
    assert sorted(seen) == [(count, seen[0][1]) for count in (1, 1, 2, 2, 3, 3)]


def test_native_blocks_run_while_python_holds_the_gil():
    # A call through PyDLL keeps the GIL, and this one returns only if the writer goes on.
    np.save("in.npy", np.zeros((1 << 20,), np.uint8))
    os.mkfifo("out.dada")
    source = bf.blocks.read_npy("in.npy", 4096, sample_rate=1000)
    bf.blocks.write_dada(bf.blocks.copy(source, fuse=False), filename="out.dada")
    (thread := threading.Thread(target=run)).start()
    buffer, libc = ctypes.create_string_buffer(1 << 20), ctypes.PyDLL(None)
    libc.fdopen.restype = ctypes.c_void_p
    with open("out.dada", "rb") as pipe:
        stream = ctypes.c_void_p(libc.fdopen(os.dup(pipe.fileno()), b"rb"))
        assert libc.fread(buffer, 1, 1 << 20, stream) == 1 << 20
        pipe.read()
        libc.fclose(stream)
    thread.join()


def test_a_header_comes_back_as_it_was_given():
    class Summing(Passing):
        def on_sequence(self, iseq):
            iseq.header["_tensor"]["shape"].pop()
            return iseq.header | {"limits": [np.float32("inf"), 1], "time_tag": 1.5e9}

        def on_data(self, ispan, ospan):
            ospan.data[...] = ispan.data.sum(1)
            ospan.commit(ispan.nframe - 1)

    noted = bf.views.custom(
        bf.blocks.source(VALUES, 23),
        lambda header: header | {"_tensor": header["_tensor"] | {"note": 1}},
    )
    header, sums = collected(bf.blocks.copy(Summing(noted)))
    assert header["_tensor"] == {"dtype": "f32", "shape": [-1], "note": 1}
    assert (header["limits"], header["time_tag"]) == ([np.inf, 1], 1_500_000_000)
    assert sums.tolist() == VALUES.sum(1)[:-1].tolist()


def test_a_block_after_accumulate_gets_one_sum_at_a_time():
    counts = []
    sink = Recorder(bf.blocks.copy(bf.blocks.accumulate(Counter([20], 20), 2)))
    sink.on_data = lambda ispan: counts.append(ispan.nframe)
    run()
    assert counts == [1] * 10


def test_a_slow_block_has_few_gulps_to_drain():
    source = Counter(itertools.repeat(1 << 30), 1024)
    gulps = source.gulps()
    next(gulps)
    assert source.pipeline.status()["rings"][0]["capacity_nbyte"] == 32 * 4096
    gulps.close()


def test_functions_and_loops_get_numpys_own_arrays():
    powers = bf.blocks.transform(
        bf.blocks.source(np.complex64([1 + 2j])), lambda gulp: gulp * gulp.conj()
    )
    assert [(type(gulp), gulp.tolist()) for gulp in powers] == [(np.ndarray, [5])]


def test_a_blocks_stop_iteration_does_not_pass_for_the_end():
    gains = iter([1])
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(bf.blocks.transform(bf.blocks.source(VALUES, 4), lambda gulp: gulp * next(gains)))


def test_an_exception_that_takes_no_note_still_fails_the_run():
    class FrozenError(Exception):
        def __setattr__(self, name, value):
            if name == "__notes__":
                raise TypeError

    Failing(Counter([5]), "on_data", FrozenError())
    with pytest.raises(FrozenError):
        run()


def test_zip_sees_the_run_out():
    has_zipped = threading.Event()

    def fail_late(gulp):
        assert has_zipped.wait(LIMIT_S)
        raise OSError("late")

    source = Counter([10])
    bf.blocks.sink(Counter([5]), fail_late)
    pairs = zip(source, bf.blocks.copy(source), strict=False)
    next(pairs), next(pairs)
    has_zipped.set()
    with pytest.raises(OSError, match="late"):
        next(pairs)


def test_a_failure_after_a_loop_is_raised_by_the_pipelines_context():
    def leave_early():
        with bf.Pipeline():
            source = Counter([1 << 30])
            Failing(source, "on_sequence_end", OSError("late"))
            next(iter(source))

    with pytest.raises(OSError, match="late"):
        leave_early()
