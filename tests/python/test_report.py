"""The pages of `--report`, in Chromium, and in Firefox if geckodriver is on the path."""

import io
import json
import math
import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

ROOT = Path(__file__).parents[2]
KERNELCAST = os.environ.get("KERNELCAST", str(ROOT / "target/release/kernelcast"))
MLA = ROOT / "data/mla-decode-h200.csv"
CURVE = {"kernel_source": "fa3", "num_heads": "128", "batch_size": "16"}
# The first tries to end the script that holds the data. Either would add an element if it were parsed.
DEVICE = "</script><b id=injected>GPU</b>"
CATEGORY = "<img/id=injected>&amp;"


def run(*arguments, status=0):
    done = subprocess.run([KERNELCAST, *map(str, arguments)], capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == status, done.stderr
    return done.stdout


def report(folder, *arguments, status=0):
    run(*arguments, "--report", folder / "report.html", status=status)
    return folder / "report.html"


def table(folder, name, frame):
    frame.to_csv(folder / name, index=False)
    return folder / name


def mla(factor=1.0):
    frame = pd.read_csv(MLA, dtype={"version": str})
    return frame.assign(latency=factor * frame["latency"])


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path):
        self.driver.set_window_size(1200, 900)
        self.driver.get("about:blank")
        self.driver.get(path.as_uri())
        return self

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        (element,) = self.all(selector)
        return element

    def text(self, selector):
        return self.one(selector).text

    def until(self, condition):
        WebDriverWait(self.driver, 10).until(lambda _: condition())

    def choose_curve(self):
        for column, value in CURVE.items():
            Select(self.one(f"#curve select[name={column}]")).select_by_visible_text(value)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    if request.param == "chromium":
        options = webdriver.ChromeOptions()
        # Chromium refuses to start as root with its sandbox on.
        for flag in ["--headless", "--no-sandbox", "--disable-background-networking", "--disable-component-update"]:
            options.add_argument(flag)
        assert shutil.which("chromedriver"), "these tests need chromium and chromedriver"
        driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
    else:
        if not shutil.which("geckodriver"):
            pytest.skip("no geckodriver")
        options = webdriver.FirefoxOptions()
        options.add_argument("--headless")
        options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
        driver = webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))
    yield Page(driver)
    driver.quit()


@pytest.fixture(scope="module")
def at_128k(tmp_path_factory):
    return report(tmp_path_factory.mktemp("mla"), "evaluate", MLA, "--at", "isl=131072", "--at", "isl=8192")


def predicted(isl):
    """As the page writes it. The embedded model is that of all this table's rows."""
    pairs = [f"{column}={value}" for column, value in CURVE.items()]
    row = pd.read_csv(io.StringIO(run("predict", "device=H200", "op=wideep_mla_decode", *pairs, f"isl={isl}"))).iloc[0]
    return [f"{row[name]:#.4g}" for name in ("predicted_latency", "latency_low", "latency_high")]


def test_any_curve_gives_predicts_numbers_by_keyboard_and_mouse(browser, at_128k):
    page = browser.open(at_128k)
    page.choose_curve()
    chart = page.one("#curve .chart")
    chart.send_keys(Keys.END)
    assert "isl=131072: {} ms, within {} to {}".format(*predicted(131072)) in page.text("#curve .readout")
    chart.send_keys(Keys.ARROW_LEFT)
    assert "isl=65536: {} ms, within {} to {}".format(*predicted(65536)) in page.text("#curve .readout")
    assert chart.value_of_css_property("outline-style") == "solid"

    area = page.one("#curve .u-over")
    page.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", area)
    ActionChains(page.driver).move_to_element(area).move_by_offset(2, 0).perform()
    page.until(lambda: "; measured" in page.text("#curve .readout"))
    assert "held-out fit" in page.text("#curve .legend") and "of 88 curves" in page.text("#curve .note")


def test_the_targets_come_first_with_predicts_numbers(browser, at_128k):
    page = browser.open(at_128k)
    assert [element.get_attribute("id") for element in page.all("main section")][:3] == [
        "target-0",
        "target-1",
        "verdict",
    ]
    page.one("#target-0 input").send_keys("fa3 num_heads=128 batch_size=16")
    assert "{} {} to {}".format(*predicted(131072)) in page.text("#target-0 tbody tr")
    assert page.text("#command").startswith("kernelcast evaluate ") and "--at isl=131072" in page.text("#command")


def test_it_shows_where_the_error_is(browser, at_128k):
    page = browser.open(at_128k)
    assert "kernel_source=flashinfer" in page.text("#verdict")
    assert len(page.all("#worst tbody tr")) == 8 and "8 of 25" in page.text("#worst .cut")
    page.one("#worst button").click()
    marks = page.all("#map tbody:first-child td:not(:nth-child(2)) sup")
    assert sum(int(mark.text[1:]) for mark in marks) == len(page.all("#worst tbody tr")) == 25
    assert {"flashinfer", "num_heads", "batch_size"} <= {element.text for element in page.all("#map th:first-child")}
    assert {"isl", "batch_size"} == {element.text for element in page.all("#distance td:first-child")}


def test_a_resize_and_the_dark_theme_keep_the_readers_place(browser, at_128k):
    page = browser.open(at_128k)
    page.choose_curve()
    page.one("#curve .chart").send_keys(Keys.HOME)
    before, width = page.text("#curve .readout"), page.one("#curve canvas").size["width"]
    page.driver.set_window_size(520, 900)
    page.until(lambda: page.one("#curve canvas").size["width"] < width / 2)
    assert page.driver.switch_to.active_element == page.one("#curve .chart") and page.text("#curve .readout") == before
    assert page.driver.execute_script("return scrollY > 0 && document.documentElement.scrollWidth <= innerWidth")

    background = page.one("html").value_of_css_property("background-color")
    page.one("#theme").click()
    assert page.one("html").value_of_css_property("background-color") != background
    page.driver.refresh()
    assert Select(page.one("#curve select[name=batch_size]")).first_selected_option.text == "16"


def test_two_tables_for_one_model_are_two_entries_and_a_stale_one_says_so(browser, tmp_path):
    tables = table(tmp_path, "same.csv", mla()), table(tmp_path, "slow.csv", mla(1.5))
    page = browser.open(report(tmp_path, "evaluate", *tables, "--models", "builtin"))
    same, slow = page.all(".entry")
    assert "same.csv" in same.text and "Untested" in page.text("#verdict")
    slow.click()
    page.until(lambda: "The model is stale: it is 33% off" in page.text("#verdict"))
    assert "slow.csv" in slow.text and "33.3%" in page.text("#splits")
    page.one("#filter").send_keys("SLOW")
    assert len(page.all(".entry")) == 1


def test_what_was_left_out_is_on_the_page_and_users_text_stays_text(browser, tmp_path):
    rows = [
        (kernel, 2**power, 0.01 + 2**power * ms)
        for kernel, ms in [(CATEGORY, 1e-5), ("b", 2e-5)]
        for power in range(14)
    ]
    frame = pd.DataFrame([*rows, ("b", 3, "broken")], columns=["kernel", "isl", "latency"]).assign(
        device=DEVICE, op="toy"
    )
    (tmp_path / "empty.csv").write_text("")
    tables = table(tmp_path, "toy.csv", frame), tmp_path / "empty.csv"
    page = browser.open(report(tmp_path, "evaluate", *tables, "--donors", "builtin", status=3))
    for words in ("left out 1 row", "empty.csv: the file is empty", "for want of a donor"):
        assert words in page.text("#messages")
    assert not page.all("#injected") and DEVICE in page.text("h2") and CATEGORY in page.text("#map")
    assert all(element.get_dom_attribute("href").startswith("#") for element in page.all("[href]")) and not page.all(
        "[src]"
    )


def test_a_step_model_shows_its_error_over_time_and_its_kernel_groups(browser, tmp_path):
    config = ["--config", ROOT / "examples/configs/qwen3-32b.json", "--device", "H200"]
    shapes = ["step=0,900,5000,300", "batch_size=1,2,4,9", "isl=1,700"]
    steps = pd.read_csv(io.StringIO(run("step", *shapes, *config, "--models", "builtin")))
    log = table(tmp_path, "log.csv", steps[["batch_size", "isl", "step"]].assign(latency=steps["predicted_latency"]))
    page = browser.open(report(tmp_path, "evaluate", log, *config, "--at", "batch_size=4", "--at", "kv_len=901"))
    assert {"decode", "prefill"} == {element.text for element in page.all("#splits td:first-child")}
    assert "decode_attention" in page.text("#breakdown") and "Around step" in page.text("#time .readout")
    assert "ms, within" in page.text("#target-0")


def test_the_steps_page_draws_each_layouts_time_and_memory(browser, tmp_path):
    steps = pd.DataFrame({"name": [CATEGORY, "b", "c", "d"], "tp": [1, 2, 8, 3], "batch_size": 8, "kv_len": 4096})
    options = ["--config", ROOT / "examples/configs/llama-3.1-70b.json", "--device", "H100", "--models", "builtin"]
    command = ["step", table(tmp_path, "steps.csv", steps), *options, "-o", tmp_path / "answers.csv"]
    page = browser.open(report(tmp_path, *command, status=3))
    answers = pd.read_csv(tmp_path / "answers.csv")
    assert f"the fastest is name=c tp=8, at {answers['predicted_latency'][2]:#.4g} ms" in page.text("#answer")
    widths = [
        sum(piece.rect["width"] for piece in bar.find_elements("tag name", "i")) for bar in page.all("#time .stack")
    ]
    assert widths[1] / widths[0] == pytest.approx(
        answers["predicted_latency"][1] / answers["predicted_latency"][0], 0.03
    )
    assert ["too much" in bar.text for bar in page.all("#memory .stack")] == [True, True, False]
    assert "tp=3 does not divide" in page.text("#details")
    assert not page.all("#injected")


def test_the_serving_page_leads_with_the_answer_and_draws_each_layout(browser, tmp_path):
    runs = {"tp": 4, "isl": [4000, 4000, 99], "osl": 500, "concurrency": [4, 16, 4], "tpot_ms": [14, 21, 12]}
    options = ["--config", ROOT / "examples/configs/llama-3.1-70b.json", "--device", "H200", "--models", "builtin"]
    options += ["--measured", table(tmp_path, f"{CATEGORY.replace('/', ' ')}.csv", pd.DataFrame(runs))]
    options += ["--max-ttft", "1000", "--max-tpot", "30", "-o", tmp_path / "answers.csv"]
    page = browser.open(report(tmp_path, "serving", "isl=4000", "osl=500", "request_rate=20", *options))
    best = (answers := pd.read_csv(tmp_path / "answers.csv")).iloc[0]
    assert f"takes {best['gpus']} GPUs ({best['gpus_low']} to {best['gpus_high']:.0f})" in page.text("#answer-0 h3")

    page.until(lambda: page.all(".frontier"))
    assert [len(page.all(f".frontier .{kind}")) for kind in ("curve", "band", "run")] == [len(answers)] * 2 + [2]
    ring = page.all(".frontier .answer")[0]
    speed_over_target = 30 / best["predicted_tpot_ms"]
    left, target = (float(page.all(f".frontier .{kind}")[0].get_dom_attribute("x1")) for kind in ("grid", "target"))
    assert (float(ring.get_dom_attribute("cx")) - left) / (target - left) == pytest.approx(speed_over_target, 1e-3)
    page.driver.execute_script("arguments[0].focus()", ring)
    assert f"{best['predicted_tpot_ms']:#.4g} ms for each token" in page.text("#chart-0 .readout")
    assert "leave-one-out error over 3 runs" in page.text("#runs")
    assert not page.all("#injected")

    page.driver.set_window_size(420, 800)
    page.until(lambda: page.driver.execute_script("return document.documentElement.scrollWidth <= innerWidth"))


def test_a_comparison_leads_with_its_findings(browser, tmp_path):
    slow = mla().assign(device=DEVICE)
    slow.loc[(slow["kernel_source"] == "fa3") & (slow["isl"] >= 2048), "latency"] *= 2
    arguments = "compare", MLA, table(tmp_path, "slow.csv", slow)
    page = browser.open(report(tmp_path, *arguments))
    assert page.text("#findings h3") == json.loads(run(*arguments, "--json"))["verdict"]
    assert page.text("#findings li strong") == "2.00x slower: isl>=2048 kernel_source=fa3"
    assert "fa3" in page.text("#pairs .readout") and DEVICE in page.text("#differences") and not page.all("#injected")


def test_the_find_box_ignores_case_and_commas_and_says_when_nothing_matches(browser, at_128k):
    page = browser.open(at_128k)
    assert "8 of 88" in page.text("#target-0 .cut")
    box = page.one("#target-0 input")
    box.send_keys("FA3, Num_Heads=128,batch_size=16, isl=131,072")
    assert "{} {} to {}".format(*predicted(131072)) in page.text("#target-0 tbody tr")
    box.send_keys(" h100")
    assert "Nothing matches" in page.text("#target-0") and not page.all("#target-0 table")


def test_the_target_mark_is_on_the_asked_configuration_alone(browser, tmp_path):
    asked = ["kernel_source=FA3", "num_heads=128", "batch_size=48", "isl=100000"]
    page = browser.open(report(tmp_path, "evaluate", MLA, "--models", "builtin", *(f"--at={pair}" for pair in asked)))
    assert Select(page.one("#curve select[name=batch_size]")).first_selected_option.text == "48"
    readout = page.text("#curve .readout")
    assert f"isl=100000: {page.text('#target-0 td strong')} ms" in readout and "a target" in readout
    page.choose_curve()
    assert "a target" not in page.text("#curve .readout")


def test_a_partly_stale_model_shows_where(browser, tmp_path):
    changed = mla()
    changed.loc[changed["kernel_source"] == "fa3", "latency"] *= 2
    page = browser.open(report(tmp_path, "evaluate", table(tmp_path, "t.csv", changed), "--models", "builtin"))
    assert "2.00x slower at kernel_source=fa3 (528 configurations)" in page.text("#verdict")
    assert all("fa3" in row.text for row in page.all("#worst tbody tr")) and "fa3 50" in page.text("#map")


def test_pointing_at_a_dot_reads_out_that_dot_among_others_with_its_x(browser, tmp_path):
    first = pd.DataFrame({"device": "X1", "op": "toy", "size": range(1, 10), "latency": [0.5, *[1.0] * 7, 2.0]})
    ratios = [1, 0.5, 0.7, 1, 1.4, 2, 2.8, 4, 1]
    second = first.assign(latency=first["latency"] * ratios)
    page = browser.open(report(tmp_path, "compare", table(tmp_path, "a.csv", first), table(tmp_path, "b.csv", second)))
    area = page.one("#pairs .u-over")
    page.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", area)
    # Both scales are logarithmic, and end 15% outside their values.
    pixels_per_log = area.size["height"] / math.log(8 * 1.15**2)
    for size, ratio in list(enumerate(ratios, 1))[1:-1]:
        offset = round(pixels_per_log * math.log(math.sqrt(2) / ratio))
        ActionChains(page.driver).move_to_element_with_offset(area, 0, offset).perform()
        page.until(lambda size=size: f"at size={size}" in page.text("#pairs .readout"))


def test_a_page_of_hundreds_of_models_lists_filters_and_shows_each(browser, tmp_path):
    rows = mla().query("num_heads == 128 and batch_size <= 2")
    many = pd.concat(rows.assign(source=f"run{number:03}") for number in range(300))
    many.loc[many["source"] == "run217", "latency"] *= 2
    page = browser.open(report(tmp_path, "evaluate", table(tmp_path, "many.csv", many), "--models", "builtin"))
    assert len(page.all(".entry")) == 300 and "300 of 300" in page.text("#count")
    Select(page.one("#list select")).select_by_visible_text("largest error first")
    assert "run217" in page.all(".entry")[0].text
    page.one("#filter").send_keys("RUN217,")
    page.one(".entry").click()
    page.until(lambda: "The model is stale" in page.text("#verdict"))
    page.one("#filter").send_keys(" nowhere")
    assert "Nothing matches" in page.text("#count")
