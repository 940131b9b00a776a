import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from packets import noise
from support import collected, host, normal

import bifrost as bf
from bifrost.libbifrost import EndOfDataStop
from bifrost.ring import Ring

HEADER = {"name": "a", "time_tag": 3, "_tensor": {"dtype": "f32", "shape": [2, -1, 3]}}


def write(sequence, content):
    with sequence.reserve(len(content)) as span:
        span.data[0] = np.frombuffer(content, np.uint8)


def all_bytes(sequence, size=4096):
    return b"".join(host(span.data).tobytes() for span in sequence.read(size))


@pytest.mark.parametrize("nringlet", [1, 3])
def test_a_slow_reader_gets_every_byte_of_every_sequence(space, nringlet):
    ring = Ring(space, "a/b c")
    ring.resize(1000)
    contents = [noise(nringlet, size, seed=size) for size in (30_000, 0, 777)]
    sequences = ring.read()

    def writer():
        with ring.begin_writing() as writing:
            for number, content in enumerate(contents):
                with writing.begin_sequence("same", 5, json.dumps(number), nringlet) as sequence:
                    for part in np.split(content, range(1000, content.shape[1], 1000), 1):
                        with sequence.reserve(1000) as span:
                            span.data[:, : part.shape[1]] = part
                            span.commit(part.shape[1])

    with ThreadPoolExecutor() as pool:
        job = pool.submit(writer)
        for sequence, content in zip(sequences, contents, strict=True):
            assert (sequence.name, sequence.time_tag, sequence.nringlet) == ("same", 5, nringlet)
            assert contents[json.loads(sequence.header.tostring())] is content
            spans = [(span.offset, host(span.data).tolist()) for span in sequence.read(1500, 1200)]
            assert spans == [
                (at, content[:, at : at + 1500].tolist()) for at in range(0, content.shape[1], 1200)
            ]
        job.result()
    assert (ring.name, ring.writing_ended()) == ("ab c", True)


def test_sequences_are_found_by_name_and_tag():
    ring = Ring()
    ring.resize(100)
    with ring.begin_writing() as writing:
        for name, tag in (("x", 10), ("y", 2**64 - 2), ("z", -1)):
            write(writing.begin_sequence(name, tag, b"\0\xff"), name.encode() * 4)
    assert all_bytes(ring.open_sequence("y")) == all_bytes(ring.open_sequence(b"y")) == b"yyyy"
    assert all_bytes(ring.open_sequence_at(2**63)) == b"xxxx"
    assert [(each.name, each.time_tag) for each in ring.read("latest")] == [("z", -1)]
    with ring.open_earliest_sequence() as sequence:
        assert (sequence.header.tobytes(), sequence.header_size) == (b"\0\xff", 2)
        assert not sequence.header.flags.writeable
        assert sequence.acquire(0, 4).data_view("i16", (2, 1)).tolist() == [[0x7878]] * 2
        with pytest.raises(EndOfDataStop):
            sequence.acquire(4, 1)
        sequence.increment()
        sequence.increment()
        with pytest.raises(EndOfDataStop):
            sequence.increment()
    with pytest.raises(bf.Error, match="no sequence with a time tag of 9"):
        ring.open_sequence_at(9)
    with pytest.raises(bf.Error, match="already has a writer"):
        ring.begin_writing()


def test_a_ring_that_ends_empty_gives_nothing():
    ring = Ring()
    ring.end_writing()
    assert list(ring.read()) == []


def test_only_a_guaranteed_reader_holds_the_writer_back():
    ring = Ring()
    ring.resize(4096, 3 * 4096)
    sequence = ring.begin_writing().begin_sequence()
    content = noise(6 * 4096).tobytes()
    with ring.open_earliest_sequence(guarantee=False) as free:
        with ring.open_earliest_sequence():
            for start in range(0, 4 * 4096, 4096):
                write(sequence, content[start : start + 4096])
            with pytest.raises(OSError, match="no room"):
                sequence.reserve(4096, nonblocking=True)
        held = free.acquire(4096, 100)
        write(sequence, content[4 * 4096 :])
        assert held.size_overwritten == 100
        assert free.acquire(0, 100).size == 0
        span = free.acquire(8000, 1000)
        assert (span.offset, span.data.tobytes()) == (8192, content[8192:9000])


def test_spans_commit_in_order_and_never_after_an_exception():
    ring = Ring()
    with ring.begin_writing() as writing, writing.begin_sequence() as sequence:
        with sequence.reserve(2) as first, sequence.reserve(3) as second:
            first.data[...], second.data[...] = 1, 2
            second.commit(1)
        with pytest.raises(KeyError), sequence.reserve(4), sequence.reserve(4):
            raise KeyError
        write(sequence, b"\3")
        with pytest.raises(ValueError, match="cannot commit 5"):
            sequence.reserve(4).commit(5)
    assert all_bytes(ring.open_earliest_sequence()) == b"\1\1\2\3"


def test_kept_arrays_outlive_growth_and_the_ring(space):
    ring = Ring(space)
    with ring.begin_writing() as writing, writing.begin_sequence() as sequence:
        with sequence.reserve(100) as span:
            span.data[...] = 7
        with ring.open_earliest_sequence() as reading:
            kept = [span.data, reading.acquire(0, 100).data]
        write(sequence, bytes(1 << 22))
    del ring, writing, sequence, span, reading
    assert [host(array).tolist() for array in kept] == [[[7] * 100]] * 2


def test_another_thread_can_end_a_wait():
    ring = Ring()
    ring.resize(4096, 4096)
    writing = ring.begin_writing().begin_sequence()
    reading = ring.open_earliest_sequence()
    other = ring.open_earliest_sequence()
    write(writing, bytes(4096))
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(writing.reserve, 4096), pool.submit(other.acquire, 10**6, 1)]
        other.close()
        ring.end_writing()
        assert [type(wait.exception()) for wait in waits] == [EndOfDataStop] * 2
    assert len(all_bytes(reading)) == 4096


def test_a_ring_has_a_log():
    ring = Ring(name="logged")
    ring.resize(3000)
    assert bf.proclog.load_by_pid(os.getpid(), True)["rings"]["logged"]["stride"] == 16384


def write_frames(ring, values):
    with ring.begin_writing() as writing, writing.begin_sequence(HEADER, 4, 12) as sequence:
        for part in np.split(values, range(4, values.shape[1], 4), 1):
            with sequence.reserve(4) as span:
                span.data[:, : part.shape[1]] = part
                span.commit(part.shape[1])
        with sequence.reserve(4):
            pass


def test_frame_rings(space):
    ring, values = bf.ring2.Ring(space), normal(2, 301, 3)
    view = ring.view()
    view.header_transform = lambda header: header | {"seen": True}
    sequences = view.read()
    (thread := threading.Thread(target=write_frames, args=(ring, values))).start()
    for sequence in sequences:
        assert (sequence.header["gulp_nframe"], sequence.header["seen"], sequence.time_tag) == (
            4,
            True,
            3,
        )
        sequence.resize(10)
        parts = [
            (span.frame_offset, span.nframe_skipped, host(span.data)) for span in sequence.read(10)
        ]
    thread.join()
    assert [part[:2] for part in parts] == [(start, 0) for start in range(0, 301, 10)]
    assert (np.concatenate([part[2] for part in parts], 1) == values).all()


def test_loss_is_counted_in_whole_frames():
    ring, values = bf.ring2.Ring(), normal(2, 100, 3)
    write_frames(ring, values)
    span = ring.open_earliest_sequence(guarantee=False).acquire(0, 100)
    assert 0 < span.nframe == 100 - span.nframe_skipped < 100
    assert (span.data == values[:, span.frame_offset :]).all()


def test_threads_of_ones_own_feed_and_read_a_pipeline(space):
    ring, values = bf.ring2.Ring(space), normal(2, 301, 3)
    reversed_ = bf.blocks.reverse(ring, 2)
    sequences = reversed_.orings[0].read()
    last = bf.blocks.reverse(reversed_, 0)
    with ThreadPoolExecutor() as pool:
        pool.submit(write_frames, ring, values)
        tapped = pool.submit(
            lambda: [host(span.data) for each in sequences for span in each.read(7)]
        )
        assert (collected(last)[1] == values[::-1, :, ::-1]).all()
    assert (np.concatenate(tapped.result(), 1) == values[..., ::-1]).all()


def test_an_empty_first_sequence_waits_for_a_reader():
    ring = Ring()
    with ring.begin_writing() as writing:
        writing.begin_sequence(time_tag=1)
        write(writing.begin_sequence(time_tag=2), b"x")
    assert [sequence.time_tag for sequence in ring.read()] == [1, 2]
