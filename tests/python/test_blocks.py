"""The engine's blocks and views from Python, against NumPy and SciPy."""

import copy
import inspect
import json
import socket
import subprocess
import threading
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
from formats import assert_close, read_sigproc, write_sigproc
from packets import chips_stream, noise, read_dada
from support import as_complex, collected, normal

import bifrost as bf

VOLTAGES = 20 * normal(30, 8, 2, dtype=np.complex64)
X, Y = VOLTAGES[..., 0], VOLTAGES[..., 1]
XX, YY, XY = np.abs(X) ** 2, np.abs(Y) ** 2, X * Y.conj()
AXES = {
    "labels": ["time", "freq", "pol"],
    "scales": [[10, 0.5], [1400, -1], None],
    "units": ["s", "MHz", None],
}


def chain_from(values, space="system", **axes):
    chain = bf.BlockChainer()
    chain.blocks.source(values, 7, space=space, **axes)
    return chain


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("copy", ["cuda_host"], VOLTAGES),
        ("transpose", [("pol", "time", "freq")], VOLTAGES.transpose(2, 0, 1)),
        ("reverse", [("freq", 2)], VOLTAGES[:, ::-1, ::-1]),
        ("slice", ["freq", 1, -1, 2], VOLTAGES[:, 1:-1:2]),
        ("fft", ["freq"], scipy.fft.fft(VOLTAGES, axis=1)),
        (
            "fft",
            [1, True, False, None, True],
            scipy.fft.ifft(scipy.fft.ifftshift(VOLTAGES, 1), axis=1) * 8,
        ),
        ("fftshift", ["freq"], scipy.fft.fftshift(VOLTAGES, 1)),
        ("detect", ["Stokes"], np.stack([XX + YY, XX - YY, 2 * XY.real, -2 * XY.imag], -1)),
        ("detect", ["jones"], np.stack([XX + 1j * YY, XY], -1)),
        ("reduce", ["freq", 4, "pwrmean"], (np.abs(VOLTAGES) ** 2).reshape(30, 2, 4, 2).mean(2)),
        ("accumulate", [4], VOLTAGES[:28].reshape(7, 4, 8, 2).sum(1)),
        ("scrunch", [3], VOLTAGES.reshape(10, 3, 8, 2).mean(1)),
        ("map", ["out = in * gain", None, {"gain": 2j}], VOLTAGES * 2j),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_transforms(space, name, arguments, expected):
    chain = chain_from(VOLTAGES, space, **AXES)
    getattr(chain.blocks, name)(*arguments)
    assert_close(collected(chain)[1], expected)


def test_a_width_stands_for_a_type(space):
    chain = chain_from(VOLTAGES, space)
    chain.blocks.quantize(4, 0.25)
    chain.blocks.unpack(8)
    parts = np.rint(np.clip(VOLTAGES.view(np.float32) / 4, -7, 7))
    assert (as_complex(collected(chain)[1]) == parts.view(np.complex64)).all()


def test_dedispersion_and_folding(space):
    freqs, dm = 1400 - 20.0 * np.arange(8), 100
    delays = np.rint(4148.808 * dm * (freqs**-2 - 1400.0**-2) / 1e-3).astype(int)
    powers = np.zeros((400, 1, 8), np.float32)
    powers[100 + delays, 0, np.arange(8)] = 1
    axes = {
        "labels": ["time", "pol", "freq"],
        "scales": [[0, 1e-3], None, [1400, -20]],
        "units": ["s", None, "MHz"],
    }
    source = bf.blocks.source(powers, 64, space=space, **axes)
    series = bf.blocks.dedisperse(source, dm)
    parts = [[], [], []]
    for stream, part in zip(
        [
            series,
            bf.blocks.fdmt(source, max_delay=60),
            bf.blocks.fold(series, 0.016, nbin=16, refine=False),
        ],
        parts,
        strict=True,
    ):
        bf.blocks.sink(stream, part.append)
    bf.get_default_pipeline().run()
    summed, trials, profile = (np.concatenate(part).squeeze() for part in parts)
    assert (
        summed.tolist()
        == sum(np.roll(powers[:, 0, c], -delays[c]) for c in range(8))[: len(summed)].tolist()
    )
    assert np.unravel_index(trials.argmax(), trials.shape) == pytest.approx(
        (100, delays[-1]), abs=1
    )
    assert profile.argmax() == 100 % 16


def test_views_change_only_the_header():
    chain = chain_from(VOLTAGES, **AXES)
    chain.views.split_axis("time", 4, "fine_time")
    chain.views.split_axis("freq", 2)
    chain.views.merge_axes("freq", "freq_split", "channel")
    chain.views.reverse_scale(2)
    chain.views.add_axis(-1, "beam")
    chain.views.custom(lambda header: header | {"beams": header["_tensor"]["shape"][-1]})
    chain.views.delete_axis("beam")
    chain.views.rename_axis("pol", "part")
    chain.views.astype(np.float32)
    chain.views.reinterpret_axis("part", None, scale=(1, 2), units="m")
    header, values = collected(chain)
    assert header["beams"] == 1
    assert header["_tensor"] == {
        "dtype": "f32",
        "shape": [-1, 4, 8, 4],
        "labels": ["time", "fine_time", "channel", "part"],
        "scales": [[10, 2], [0, 0.5], [1400, 1], [1, 2]],
        "units": ["s", "s", "MHz", "m"],
    }
    assert values.tobytes() == VOLTAGES[:28].tobytes()


def test_every_type_in_the_registry_is_there_with_its_parameters(build):
    listed = json.loads(subprocess.check_output([build / "bin/bifrost", "blocks", "--json"]))
    assert len(listed) > 40
    for kind in listed:
        family = "views" if kind["kind"] == "view" else "blocks"
        function = getattr(getattr(bf, family), kind["name"])
        own = [each["name"] for each in kind["parameters"]]
        if kind["name"] == "read_psrdada_buffer":
            # A function, which the registry cannot hold.
            own.insert(1, "header_callback")
        chained = inspect.signature(getattr(getattr(bf.BlockChainer(), family), kind["name"]))
        assert [name for name in chained.parameters if name != "options"] == own
        words = " ".join(function.__doc__.split())
        assert all(each["meaning"] in words for each in kind["parameters"])
        assert (
            f"def {kind['name']}("
            in Path(getattr(bf, family).__file__).with_suffix(".pyi").read_text()
        )


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("read_sigproc", "filenames gulp_nframe unpack"),
        ("serialize", "iring path max_file_size"),
        ("write_wav", "iring path"),
        ("fft", "iring axes inverse real_output axis_labels apply_fftshift"),
        ("reduce", "iring axis factor op"),
        ("fdmt", "iring max_dm max_delay max_diagonal exponent negative_delays"),
        ("unpack", "iring dtype align_msb"),
    ],
)
def test_positional_arguments_start_as_the_originals(name, start):
    assert " ".join(inspect.signature(getattr(bf.blocks, name)).parameters).startswith(start)


def test_a_plugins_block_appears_unaided(build):
    assert bf.load_plugin(build / "examples/libthrottle.so") == ["throttle"]
    chain = chain_from(VOLTAGES, **AXES)
    assert isinstance(chain.blocks.throttle(), bf.blocks.ThrottleBlock)
    assert "slowly" in bf.blocks.throttle.__doc__


def test_wrong_arguments_are_refused_where_they_are_written():
    source = bf.blocks.source(VOLTAGES)
    with pytest.raises(TypeError, match=r"fft: .*'axis_label'"):
        bf.blocks.fft(source, 1, axis_label="x")
    with pytest.raises(TypeError, match=r"detect: missing .*'mode'"):
        bf.blocks.detect(source)
    with pytest.raises(bf.Error, match="accumulate: parameter 'nframe'"):
        bf.blocks.accumulate(source, "many")
    with pytest.raises(TypeError, match="must be a block"):
        bf.blocks.copy("cuda")
    with pytest.raises(ValueError, match="start it with a source"):
        bf.BlockChainer().blocks.copy()
    with pytest.raises(ValueError, match="is a sink"):
        bf.blocks.copy(bf.blocks.sink(source, len))
    assert (collected(source)[1] == VOLTAGES).all()


def test_a_native_failure_names_the_block_and_the_line():
    line = inspect.currentframe().f_lineno + 1
    block = bf.blocks.fft(bf.blocks.source(VOLTAGES), "nowhere")
    with pytest.raises(
        bf.BlockError, match=f"{block.name}: .*nowhere.*test_blocks.py:{line}"
    ) as caught:
        block.pipeline.run()
    assert isinstance(caught.value, bf.pipeline.PipelineInitError)


def test_files_of_odd_names_go_round():
    values = noise(50, 1, 4)
    name = Path("a b\udcff.fil")
    write_sigproc(name, values)
    Path("out").mkdir()
    chain = bf.BlockChainer()
    chain.blocks.read_sigproc([name], 16, True)
    branch = copy.copy(chain)
    chain.blocks.serialize(None, None, filename="x.bf")
    chain.blocks.write_sigproc(filename=Path("out/\udcff.fil"))
    branch.blocks.reverse("freq")
    assert (collected(branch)[1] == values[..., ::-1]).all()
    assert (read_sigproc("out/\udcff.fil")[1] == values).all()
    assert (collected(bf.blocks.deserialize(["x.bf"], 9))[1] == values).all()


def test_a_dada_file_with_a_header_of_ones_own():
    values = noise(11, 3)
    Path("x.dada").write_bytes(
        b"HDR_SIZE 512\nNCHAN 3 # channels\n".ljust(512, b"\0") + values.tobytes()
    )
    source = bf.blocks.dada_file.read_dada_file(
        "x.dada", lambda keys: {"_tensor": {"dtype": "u8", "shape": [-1, int(keys["NCHAN"])]}}, 4
    )
    assert (collected(source)[1] == values).all()


def test_scopes_pass_on_their_options_and_names():
    with bf.Pipeline("p", gulp_nframe=5) as pipeline:
        source = bf.blocks.source(VOLTAGES, 6)
        with bf.block_scope(name="dsp", core=0):
            fused = bf.blocks.detect(bf.blocks.fft(source, 1, name="fft"), "scalar", 2)
            with bf.block_scope(fuse=False, gulp_nframe=4):
                apart = bf.blocks.copy(fused, name="apart")
        sizes = []
        bf.blocks.sink(apart, lambda gulp: sizes.append(len(gulp)))
        assert bf.get_default_pipeline() is pipeline
    assert (apart.name, apart.core, apart.gulp_nframe) == ("p/dsp/apart", 0, 4)
    assert "dsp/fft" in pipeline.dot_graph().source
    pipeline.run()
    assert sizes == [5] * 6
    assert [block.status()["thread"] for block in pipeline.blocks] == [0, 1, 1, 2, 3]
    assert b"f32 [" in pipeline.dot_graph().pipe("svg")
    with pytest.raises(bf.Error, match="runs only once"):
        pipeline.run()


def test_a_running_pipeline_is_served_and_changed():
    chain = bf.BlockChainer()
    chain.blocks.source(lambda: np.ones(4, np.float32), 4)
    block = chain.blocks.quantize("i8")
    gulps = chain.gulps()
    url = block.pipeline.serve().split("#")[0].split("?")[0]
    answers = []
    next(gulps)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + "metrics") as page:
        assert b"QuantizeBlock" in page.read()
    (
        thread := threading.Thread(
            target=lambda: answers.append(block.change(scale=3, timeout_s=100))
        )
    ).start()
    first = next(gulp for gulp in gulps if gulp.data[0] == 3)
    thread.join()
    assert answers[0]["frame"] == first.frame_offset
    with pytest.raises(bf.Error, match="gain"):
        block.change(gain=1)
    gulps.close()


def test_capture_and_dump():
    frames = noise(20, 4, 2, 32)
    capture = bf.blocks.capture("chips", "127.0.0.1:0", nsrc=2, window=8)
    dump = bf.blocks.dump(capture, "dumps", hold_back=True, listen=False)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for packet in chips_stream(frames):
            sender.sendto(packet, ("127.0.0.1", int(capture.addresses[0].split(":")[1])))
    (thread := threading.Thread(target=capture.pipeline.run)).start()
    answer = dump.trigger(start=1002 / 25000, duration_s=10 / 25000)
    capture.pipeline.shutdown()
    thread.join()
    assert answer["outcome"] == "complete"
    assert read_dada(answer["files"][0]["path"])[1] == frames[2:12].tobytes()
    assert capture.status()["counters"]["packets_good"] == 40


def test_units_may_name_each_entry():
    source = bf.views.reinterpret_axis(
        bf.blocks.source(VOLTAGES, **AXES), "pol", None, None, ["X", "Y"]
    )
    header, _ = collected(bf.views.add_axis(source, "freq", "beam", units=["A"]))
    assert header["_tensor"]["units"] == ["s", "MHz", ["A"], ["X", "Y"]]


def test_gaps_follow_a_view_for_a_reader_of_ones_own():
    packets = chips_stream(noise(64, 4, 2, 32))
    del packets[2 * 41 + 1]
    Path("x.bin").write_bytes(b"".join(packets))
    view = bf.views.split_axis(bf.blocks.capture("chips", files="x.bin", nsrc=2), "time", 4)
    sequences = view.orings[0].read()
    view.pipeline.run()
    with next(sequences).acquire(8, 8) as span:
        assert [gap.where for gap in span.gaps] == [np.s_[2:3, 1:2, 0:4, 16:32, 0:2]]


def test_coherent_dedispersion_undoes_the_chirp(space):
    size, dm = 8192, 5
    offsets_mhz = scipy.fft.fftfreq(size)
    # It stays away from the channel's edges, where the filter rings.
    spectrum = normal(size, dtype=np.complex128) * (np.abs(offsets_mhz) < 0.4)
    phase = 2e6 * np.pi * 4148.808 * dm * offsets_mhz**2 / (400**2 * (400 + offsets_mhz))
    dispersed = scipy.fft.ifft(spectrum * np.exp(1j * phase)).astype(np.complex64)
    axes = {"labels": ["time", "freq"], "scales": [[0, 1e-6], [400, 1]], "units": ["s", "MHz"]}
    source = bf.blocks.source(dispersed[:, None], space=space, **axes)
    header, values = collected(bf.blocks.coherent_dedisperse(source, dm))
    first = round(header["_tensor"]["scales"][0][0] * 1e6)
    assert_close(values[:, 0], scipy.fft.ifft(spectrum)[first : size - first], 0.01)


def test_clean_normalises_and_search_finds_the_pulse(space):
    freqs, powers = 1400 - 10.0 * np.arange(16), normal(3000, 1, 16)
    powers[
        1500 + np.rint(4148.808e3 * 40 * (freqs**-2 - 1400.0**-2)).astype(int), 0, range(16)
    ] += 5
    axes = {
        "labels": ["time", "pol", "freq"],
        "scales": [[0, 1e-3], None, [1400, -10]],
        "units": ["s", None, "MHz"],
    }
    gains = np.linspace(1, 4, 16, dtype=np.float32)
    cleaned = bf.blocks.clean(
        bf.blocks.source((powers + 30) * gains, space=space, **axes), zero_dm=False, mask_sigma=0
    )
    bf.blocks.search(cleaned, max_dm=60, path="found", pictures=False)
    values = collected(cleaned)[1]
    assert np.sqrt(np.mean((values - (powers - powers.mean(0)) / powers.std(0)) ** 2)) < 0.1
    found = np.genfromtxt("found/candidates.csv", delimiter=",", names=True)
    assert (found["time_s"], found["dm"]) == (
        pytest.approx(1.5, abs=0.002),
        pytest.approx(40, abs=3),
    )
