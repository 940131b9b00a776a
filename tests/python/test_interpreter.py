"""Signals, and the end of the interpreter, each in a process of its own."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from live import eventually
from support import LIMIT_S, script

FULL_RING = """
ring = bf.ring.Ring(); ring.resize(4096, 4096)
sequence = ring.begin_writing().begin_sequence()
reader = ring.open_earliest_sequence()
sequence.reserve(4096).close()
"""
SOCKET = """
from bifrost import packet_capture
sock = bf.udp_socket.UDPSocket(); sock.bind(bf.address.Address("127.0.0.1", 0))
"""
ENDING = """
log = bf.proclog.ProcLog("a/b")
threading.Thread(target=work, daemon=True).start()
time.sleep(0.15)
print("done")
sys.exit(3)
"""
WAITS = {
    "sequence": ("", "bf.ring.Ring().open_earliest_sequence()"),
    "data": (FULL_RING, "reader.acquire(4096, 1)"),
    "room": (FULL_RING, "sequence.reserve(4096)"),
    "packets": (
        SOCKET,
        "packet_capture.UDPCapture('chips', sock, bf.ring.Ring(), 1, 0, 9000, 1, 1, None).recv()",
    ),
    "run": ("bf.blocks.capture('chips', '127.0.0.1:0')", "bf.get_default_pipeline().run()"),
    "iterator": ("", "list(bf.blocks.capture('chips', '127.0.0.1:0'))"),
    "ring source": ("bf.blocks.copy(bf.ring2.Ring())", "bf.get_default_pipeline().run()"),
}


def await_sleep(process):
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    tasks = Path(f"/proc/{process.pid}/task")
    eventually(
        lambda: all(
            (task / "stat").read_text().rpartition(") ")[2][0] == "S" for task in tasks.iterdir()
        )
    )


def ending_of(process):
    output, errors = process.communicate(timeout=LIMIT_S)
    return process.returncode, output, errors


@pytest.mark.parametrize("wait", WAITS)
@pytest.mark.parametrize("in_thread", [False, True])
def test_ctrl_c_ends_every_wait(wait, in_thread):
    setup, call = WAITS[wait]
    if in_thread:
        setup += f"\nthread = threading.Thread(target=lambda: {call}); thread.start()"
        # One long sleep would miss a signal that came while Python was letting go of the GIL.
        call = "while True: time.sleep(0.1)"
    with script(
        f"import signal; signal.signal(2, signal.default_int_handler)\n{setup}\nprint('ready')\n"
        f"{call}"
    ) as process:
        await_sleep(process)
        process.send_signal(signal.SIGINT)
        code, _, errors = ending_of(process)
    assert code == -signal.SIGINT, errors
    assert "KeyboardInterrupt" in errors
    assert "Exception in thread" not in errors


def test_a_wait_can_be_taken_up_again_after_a_handler_has_raised():
    text = """
    import signal
    def stop(*_): raise TimeoutError
    signal.signal(signal.SIGALRM, stop)
    ring = bf.ring.Ring()
    sequence = ring.begin_writing().begin_sequence()
    reader = ring.open_earliest_sequence()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        reader.acquire(0, 3)
    except TimeoutError:
        with sequence.reserve(3) as span: span.data[...] = 5
        print(reader.acquire(0, 3).data)
    """
    with script(text) as process:
        assert ending_of(process) == (0, "[[5 5 5]]\n", "")


@pytest.mark.parametrize(
    ("setup", "number", "code"),
    [("", signal.SIGINT, -signal.SIGINT), ("pipeline.shutdown_on_signals()", signal.SIGTERM, 0)],
)
def test_a_signal_drains_the_pipeline(setup, number, code):
    text = f"""
    import itertools, signal
    signal.signal(2, signal.default_int_handler)
    source = bf.blocks.source((np.arange(n, n + 100) for n in itertools.count(0, 100)), 100)
    bf.blocks.write_npy(source, filename="x.npy")
    said = []
    bf.blocks.sink(source, lambda gulp: said or said.append(print("ready")))
    pipeline = source.pipeline
    {setup}
    try:
        pipeline.run()
    finally:
        print(source.status()["frames_out"], signal.getsignal(signal.SIGTERM).name)
    """
    with script(text) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        ending = ending_of(process)
    assert ending[0] == code
    count, handler = ending[1].split()
    assert (np.load("x.npy") == np.arange(int(count))).all()
    assert handler == "SIG_DFL"


@pytest.mark.parametrize(
    "work",
    [
        *(f"{setup}\nwork = lambda: {call}" for setup, call in WAITS.values()),
        "a = bf.zeros(1 << 20); b = bf.zeros(1 << 20, 'i8')\nwork = lambda: [bf.quantize(a, b) "
        "is None for _ in iter(int, 1)]",
        "bf.blocks.sink(bf.blocks.transform(bf.blocks.source(lambda: np.ones(4)), np.sin), "
        "len)\nwork = bf.get_default_pipeline().run",
        "bf.blocks.sink(bf.blocks.source(lambda: np.ones(4)), lambda _: any(iter(lambda: False, "
        "1)))\nwork = bf.get_default_pipeline().run\nbf.get_default_pipeline().shutdown_timeout "
        "= 0.1",
        "source = bf.blocks.simulate(duration_s=1e6)\nsequences = source.orings[0].read()\n"
        "work = source.pipeline.run",
        "gulps = iter(bf.blocks.source(lambda: np.ones(4))); next(gulps)\nwork = int",
    ],
    ids=[*WAITS, "operation", "busy blocks", "stuck block", "own reader", "open iterator"],
)
def test_the_interpreter_exits_cleanly_with_threads_alive(work):
    with script(work + ENDING) as process:
        code, output, errors = ending_of(process)
    assert (code, output) == (3, "done\n"), errors
    assert all(line.startswith("bifrost: ") for line in errors.splitlines()), errors
    assert not Path(os.environ["BIFROST_RUNTIME_DIR"], "bifrost", str(process.pid), "a").exists()
