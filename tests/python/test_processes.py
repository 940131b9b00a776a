"""Python on both sides of shared rings and of links."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from launching import finished, mpirun
from support import BUILD, LIMIT_S, collected, normal, script

import bifrost as bf

pytestmark = pytest.mark.skipif(
    os.environ["BIFROST_DEVICE"] != "cpu", reason="it has no part on a GPU"
)
# The child outlives its parent with every descriptor, until its input is closed.
FORK = """
import os
def fork():
    if os.fork() == 0:
        sys.stdin.read()
        os._exit(0)
    print("forked")
    time.sleep(1000)
"""


def test_a_killed_reader_frees_the_writer_even_if_its_child_lives():
    reading = "bf.blocks.sink(bf.blocks.attach('sky', timeout_s=300), lambda data: fork())\n"
    with script(FORK + reading + "bf.get_default_pipeline().run()") as reader:
        values = normal(12_000, 1024)
        stream = bf.blocks.source(values, 100)
        bf.blocks.share(stream, "sky", await_readers=1)
        gulps = stream.gulps()
        first = next(gulps)
        assert reader.stdout.readline() == "forked\n"
        reader.send_signal(signal.SIGKILL)
        assert np.array_equal(np.concatenate([each.data for each in [first, *gulps]]), values)


def test_a_killed_writer_ends_the_reader_even_if_its_child_lives():
    writing = """
def gulps():
    yield np.ones((4, 2))
    fork()
bf.blocks.share(bf.blocks.source(gulps(), 4), "sky", await_readers=1)
bf.get_default_pipeline().run()
"""
    with script(FORK + writing) as writer:
        gulps = bf.blocks.attach("sky", timeout_s=LIMIT_S).gulps()
        assert next(gulps).data.tolist() == [[1, 1]] * 4
        assert writer.stdout.readline() == "forked\n"
        writer.send_signal(signal.SIGKILL)
        with pytest.raises(bf.BlockError, match="has gone without ending its stream"):
            next(gulps)


def test_without_a_launcher_the_process_is_the_only_rank():
    assert (bf.this_rank(), bf.rank_count()) == (0, 1)
    values = normal(50, 4, 3)
    stream = bf.blocks.source(values, 7, labels=["time", "freq", "station"])
    assert np.array_equal(collected(bf.blocks.corner_turn(stream))[1], values)


def job(text, **options):
    Path("job.py").write_text("import numpy as np\nimport bifrost as bf\n" + text)
    return finished(*mpirun(BUILD, "-n", 3), sys.executable, "job.py", **options)[1]


TURN = """
values = np.load("all.npy")[:, :, bf.this_rank(), None]
stream = bf.blocks.source(values, 7, labels=["time", "freq", "station"])
turned = np.concatenate([gulp.data for gulp in bf.blocks.corner_turn(stream).gulps()])
"""


def test_ranks_run_one_pipeline_after_another():
    np.save("all.npy", values := normal(50, 6, 3))
    job(
        TURN
        + "with bf.Pipeline():"
        + TURN.replace("\n", "\n    ")
        + "np.save(str(bf.this_rank()), turned)"
    )
    assert np.array_equal(np.concatenate([np.load(f"{rank}.npy") for rank in range(3)], 1), values)


def test_a_rank_that_skips_a_later_pipeline_is_missed():
    np.save("all.npy", normal(50, 6, 3))
    again = "if bf.this_rank() == 1: exit()\nwith bf.Pipeline():" + TURN.replace("\n", "\n    ")
    assert "rank 1 has ended without running this pipeline" in job(TURN + again, code=1)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("if bf.this_rank() == 1: raise KeyError('early')", "KeyError: 'early'"),
        ("if bf.this_rank() == 0: exit()", "rank 0 has ended without running this pipeline"),
        ("if bf.this_rank() == 2: exit()", "rank 2 has ended without running this pipeline"),
        (
            "if bf.this_rank() == 2:\n"
            "    bf.blocks.sink(bf.blocks.source(np.ones(9), 3), lambda _: 1 / 0)",
            "ZeroDivisionError",
        ),
    ],
)
def test_no_rank_is_left_waiting_for_one_that_has_ended(ending, message):
    np.save("all.npy", normal(50, 6, 3))
    assert message in job(ending + TURN, code=1)
