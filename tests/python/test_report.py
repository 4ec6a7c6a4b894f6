"""The page of `evaluate --report`, as headless Chromium draws it."""

from __future__ import annotations

import csv
import itertools
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

import pytest

KERNELCAST = os.environ.get("KERNELCAST", str(Path(__file__).parents[2] / "target/release/kernelcast"))
# The first tries to end the script that holds the data. Either would add an element if it were parsed.
DEVICE = "</script><b id=injected>GPU</b>"
CATEGORY = "<img/id=injected>&amp;"
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Works the controls as a reader would. Appended to a copy of the page, as --dump-dom cannot click.
READER = """<script>
const set = (id, value, event) => {
  document.getElementById(id).value = value;
  document.getElementById(id).dispatchEvent(new Event(event));
};
addEventListener("hashchange", () => set("curve-select", "2", "change"));
set("filter", "PLAIN gpu", "input");
document.querySelector("a.model").click();
</script>"""


@dataclass
class Element:
    tag: str
    attributes: dict[str, str | None]
    children: list[Element | str] = field(default_factory=list)

    def walk(self) -> Iterator[Element]:
        yield self
        for child in self.children:
            if isinstance(child, Element):
                yield from child.walk()

    def all(self, name: str, value: str) -> list[Element]:
        return [element for element in self.walk() if element.attributes.get(name) == value]

    def by_id(self, name: str) -> Element:
        (element,) = self.all("id", name)
        return element

    @property
    def text(self) -> str:
        return "".join(child if isinstance(child, str) else child.text for child in self.children)


class Document(HTMLParser):
    """Reads the DOM that Chromium prints, in which every element but the void ones is closed."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.open = [Element("document", {})]
        self.feed(markup)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = Element(tag, dict(attrs))
        self.open[-1].children.append(element)
        if tag not in ("meta", "input", "img"):
            self.open.append(element)

    def handle_endtag(self, tag: str) -> None:
        self.open.pop()

    def handle_data(self, data: str) -> None:
        self.open[-1].children.append(data)


def render(report: Path, fragment: str = "") -> Element:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need chromium on PATH"
    # Chromium refuses to start as root with its sandbox on.
    sandbox = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*CHROMIUM_FLAGS, *sandbox, f"--user-data-dir={profile}", "--virtual-time-budget=1000", "--dump-dom"]
        return Document(run(chromium, *flags, report.as_uri() + fragment)).open[0]


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def report(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("report")
    grid = itertools.product([DEVICE, "Plain GPU"], [CATEGORY, "fast"], [1, 4, 16], [2**n for n in range(4, 15)])
    with (folder / "sweep.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["device", "op_name", "kernel", "batch_size", "isl", "latency"])
        for device, kernel, batch_size, isl in grid:
            latency_ms = 0.01 + batch_size * isl * (1e-5 if kernel == "fast" else 2e-5)
            writer.writerow([device, "toy", kernel, batch_size, isl, latency_ms])
    run(KERNELCAST, "evaluate", folder / "sweep.csv", "--at", "isl=65536", "--report", folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def models(report: Path) -> dict[str, dict]:
    """What the page was given to draw, by device."""
    data = json.loads(Document(report.read_text(encoding="utf-8")).open[0].by_id("data").text)
    return {model["scores"]["device"]: model for model in data}


@pytest.fixture(scope="module")
def page(report: Path, models: dict[str, dict]) -> Element:
    return render(report, f"#model={models[DEVICE]['scores']['model_id']}&curve=1")


def assert_shows(page: Element, model: dict, index: int) -> None:
    assert model["scores"]["device"] in page.by_id("chosen").children[0].text
    assert model["scores"]["model_id"] in page.all("aria-current", "true")[0].text
    section, curve = page.by_id("curve"), model["pictures"]["curves"][index]
    assert [option.text for option in section.all("selected", "")] == [curve["label"]]
    for side in ("trained", "held_out"):
        assert curve[side]
        assert [dot.text for dot in section.all("class", side)] == [f"isl={x:g}: {ms:.4g} ms" for x, ms in curve[side]]


def test_it_opens_with_every_verdict(page: Element, models: dict[str, dict]) -> None:
    assert len(page.all("class", "model")) == len(models) == 2
    for model in models.values():
        assert " ".join(model["verdict"]) in page.by_id("models").text


@pytest.mark.parametrize(
    ("section", "axes", "mark"),
    [
        ("splits", ["Split", "Mean error (%)"], "rect"),
        ("distance", ["Distance (× last trained isl)", "Mean error (%)"], "rect"),
        ("coverage", ["Distance (× last trained isl)", "Inside the 90% interval (%)"], "rect"),
        ("curve", ["isl (tokens)", "Latency (ms)"], "polyline"),
        ("scatter", ["Measured (ms)", "Predicted (ms)"], "circle"),
        ("map", ["isl (tokens)", "batch_size (requests)"], "rect"),
    ],
)
def test_charts_are_drawn_with_units(page: Element, section: str, axes: list[str], mark: str) -> None:
    (chart,) = page.by_id(section).all("class", "chart")
    assert [name.text for name in chart.all("class", "axis-name")] == axes
    assert sum(element.tag == mark for element in chart.walk()) >= 2
    values = " ".join(str(value) for element in chart.walk() for value in element.attributes.values())
    assert "NaN" not in values and "Infinity" not in values


def test_the_band_runs_past_the_last_measurement(page: Element) -> None:
    (band,) = page.by_id("curve").all("class", "band")
    end = max(float(point.split(",")[0]) for point in band.attributes["points"].split())
    assert end > max(float(dot.attributes["cx"]) for dot in page.by_id("curve").all("class", "held_out"))


def test_worst_rows_and_outlook_are_listed(page: Element, models: dict[str, dict]) -> None:
    scores = models[DEVICE]["scores"]
    assert scores["splits"][0]["worst"][0]["place"] in page.by_id("worst").text
    assert scores["at"]["measure"][0] in page.by_id("outlook").text


def test_a_link_chooses_the_model_and_curve(page: Element, models: dict[str, dict]) -> None:
    assert_shows(page, models[DEVICE], 1)


def test_the_controls_choose_the_model_and_curve(report: Path, models: dict[str, dict]) -> None:
    copy = report.with_name("clicked.html")
    copy.write_text(report.read_text(encoding="utf-8") + READER, encoding="utf-8")
    page = render(copy, f"#model={models[DEVICE]['scores']['model_id']}")
    assert len(page.all("class", "model")) == 1
    assert_shows(page, models["Plain GPU"], 2)


def test_markup_in_a_table_stays_text(page: Element) -> None:
    assert not page.all("id", "injected")
    assert DEVICE in page.by_id("models").text
    assert CATEGORY in page.by_id("curve-select").text


def test_the_page_loads_nothing(page: Element) -> None:
    targets = [element.attributes.get(name) for element in page.walk() for name in ("src", "href")]
    assert all(target.startswith("#") for target in targets if target)
