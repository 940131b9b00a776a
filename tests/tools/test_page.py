"""The page, in headless Chromium."""

import re
from pathlib import Path

import numpy as np
import pytest
from formats import write_sigproc
from live import HOSTILE, eventually, running
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

# The brightest pixel of the waterfall, which lies within those margins of the canvas.
BRIGHTEST = """
const canvas = document.getElementById('scope');
const [left, top] = [90, 106];
const [width, height] = [canvas.width - 152 - left, canvas.height - 40 - top];
const { data } = canvas.getContext('2d').getImageData(left, top, width, height);
const bright = [];
for (let i = 0; i < width * height; i += 1) {
  if (data[4 * i + 1] > 220) bright.push([left + (i % width), top + Math.floor(i / width)]);
}
return [0, 1].map((k) => bright.reduce((sum, each) => sum + each[k], 0) / bright.length);
"""
GREEN_AT = """
return document.getElementById('scope').getContext('2d').getImageData(...arguments, 1, 1).data[1];
"""
# Draws again, and gives each label with where it is put.
LABELS = """
const labels = [];
const { fillText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
  labels.push([text, this.getTransform().e, this.getTransform().f]);
  fillText.call(this, text, ...place);
};
document.getElementById('flatten').dispatchEvent(new Event('change'));
return labels;
"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for argument in (
        "--headless=new",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--window-size=1400,900",
        "--no-proxy-server",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
    yield driver
    driver.quit()


def text_of(browser, selector):
    return browser.execute_script(
        "return document.querySelector(arguments[0])?.textContent ?? ''", selector
    )


def test_the_graph_names_the_slow_block_and_the_controls_work(browser, build):
    write_sigproc("x.fil", np.ones((100_000, 1, 4), np.uint8), source_name=HOSTILE)
    text = """
variables: {name: }
blocks:
  - read_sigproc: {filenames: x.fil, gulp_nframe: 1}
  - throttle: {name: $name, seconds: 0.05}
  - scope
  - dump: {path: dumps}
  - copy
  - quantize: f32
"""
    with running(build, text, "--serve", 0, "--set", f"name={HOSTILE}") as live:
        browser.get(live.link)
        eventually(lambda: text_of(browser, "#bottleneck").startswith(f"Bottleneck: {HOSTILE}, "))
        eventually(lambda: text_of(browser, ".block.bottleneck title").startswith(HOSTILE))
        eventually(lambda: "<img src=x onerror=alert(1)>" in text_of(browser, "#scope-title"))
        counts = [
            len(browser.find_elements("css selector", each))
            for each in (".block", ".link", ".group", "img")
        ]
        assert counts == [6, 5, 1, 0]
        assert "token" not in browser.current_url
        loaded = browser.execute_script(
            "return performance.getEntriesByType('resource').map((each) => each.name)"
        )
        assert all(name.startswith(f"http://127.0.0.1:{live.port}/") for name in loaded)
        assert browser.get_log("browser") == []

        def enter(label, value, answer):
            field = browser.find_element("css selector", f'input[data-name="{label}"]')
            field.send_keys(webdriver.Keys.CONTROL, "a", webdriver.Keys.NULL, value + "\n")
            eventually(lambda: re.search(answer, text_of(browser, "#answer")))

        enter("quantize_0: scale", "2.5", r"scale holds from frame \d+, \d{4}-")
        assert live.block("quantize_0")["live"] == {"scale": 2.5}
        enter("quantize_0: scale", "much", "'much' is not a number")
        eventually(lambda: live.block("dump_0")["frames_in"] > 20)
        enter("dump_0: last seconds", "0.001", r"dump_0: complete /")
        assert len(list(Path("dumps").glob("*.dada"))) == 1
        browser.find_element("id", "token").clear()
        enter("quantize_0: scale", "3", "Enter the token")
    eventually(lambda: text_of(browser, "#state").startswith("No answer"))


@pytest.mark.parametrize("step_mhz", [0.5, -0.5])
def test_a_blip_lies_where_the_axes_say(browser, build, step_mhz):
    data = np.random.default_rng(0).normal(10, 0.01, (100, 1, 40)).astype(np.float32)
    data[62:65, 0, 9:12] = 99
    write_sigproc("x.fil", data, 32, fch1=1400.0, foff=step_mhz, tsamp=0.1, tstart=60000.5)
    # The capture hears nothing, and keeps the pipeline running after the file has ended.
    text = """
blocks:
  - read_sigproc: x.fil
  - scope: {guarantee: true}
  - capture: {format: chips, listen: '127.0.0.1:0'}
"""
    with running(build, text, "--serve", 0) as live:
        eventually(lambda: live.block("scope_0")["finished"])
        browser.get(live.link)
        eventually(lambda: "freq=40" in text_of(browser, "#scope-title"))
        labels = browser.execute_script(LABELS)
        x, y = browser.execute_script(BRIGHTEST)

        clock = [(at, float(text[6:])) for text, at, _ in labels if text.startswith("12:00:")]
        band = [(at, float(text)) for text, _, at in labels if re.fullmatch(r"1[34]\d\d", text)]
        assert np.polyval(np.polyfit(*zip(*clock, strict=True), 1), x + 0.5) == pytest.approx(
            6.35, abs=0.03
        )
        assert np.polyval(np.polyfit(*zip(*band, strict=True), 1), y + 0.5) == pytest.approx(
            1400 + 10 * step_mhz, abs=0.1
        )
        assert {"UTC, 2023-02-25", "freq (MHz)"} <= {text for text, _, _ in labels}

        canvas = browser.find_element("id", "scope")
        offset = round(x - canvas.size["width"] / 2), round(y - canvas.size["height"] / 2)
        webdriver.ActionChains(browser).move_to_element_with_offset(canvas, *offset).perform()
        readout = eventually(lambda: text_of(browser, "#readout"))
        assert re.search(rf"12:00:06\.3 .* {1400 + 10 * step_mhz:.2f} .* 99\.00", readout)


def test_a_source_lies_where_the_pictures_axes_say(browser, build):
    positions = np.random.default_rng(1).uniform(-15, 15, (24, 2)).round(2).tolist()
    text = f"""
blocks:
  - simulate: {{antennas: {positions}, azel_sources: [[70, 50, 2]], nchan: 1, centre_mhz: 60,
               bandwidth_mhz: 0.025, duration_s: 0.08}}
  - quantize: ci8
  - correlate: 1000
  - image: {{antennas: {positions}, npix: 600}}
  - scope: {{guarantee: true}}
  - capture: {{format: chips, listen: '127.0.0.1:0'}}
"""
    with running(build, text, "--serve", 0) as live:
        eventually(lambda: live.block("scope_0")["finished"])
        browser.get(live.link)
        eventually(lambda: "l=600" in text_of(browser, "#scope-title"))
        labels = browser.execute_script(LABELS)
        assert "00:00:00.04 UTC, 2025-01-01" in {text for text, _, _ in labels}
        ticks = [(float(text), x, y) for text, x, y in labels if re.fullmatch(r"-?0\.5", text)]
        (_, east, _), (_, west, _), (_, _, south), (_, _, north) = ticks
        assert (east < west, north < south, [value for value, _, _ in ticks]) == (
            True,
            True,
            [0.5, -0.5, -0.5, 0.5],
        )

        reach = np.cos(np.radians(50))
        x = west + (east - west) * (0.5 + reach * np.sin(np.radians(70)))
        y = south + (north - south) * (0.5 + reach * np.cos(np.radians(70)))
        assert browser.execute_script(GREEN_AT, round(x), round(y)) > 220
        canvas = browser.find_element("id", "scope")
        offset = round(x - canvas.size["width"] / 2), round(y - canvas.size["height"] / 2)
        webdriver.ActionChains(browser).move_to_element_with_offset(canvas, *offset).perform()
        angles = re.findall(r"([\d.]+)°", eventually(lambda: text_of(browser, "#readout")))
        assert list(map(float, angles)) == pytest.approx([70, 50], abs=1)
