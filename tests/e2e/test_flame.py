"""The flame graph: its page in Chromium, its static picture, and recording in the same step."""
import collections
import json
import os
import re
import xml.etree.ElementTree as xml

import pytest

from chromium import Chromium
from conftest import need, need_perf_events
from made_up import SECOND, Program, Sample, random_samples

MARKUP = '</script><img src=x onerror="document.title=1">&lt;{{script}}'
UNMAPPED = 0x666000
SVG = "{http://www.w3.org/2000/svg}"

# 100 samples of cpu-clock: half in the first second and by one thread, half later by another.
SAMPLES = [
    *[Sample(("main", "alpha", "beta"))] * 30,
    *[Sample(("main", "alpha", "alpha"))] * 20,
    *[Sample(("main", "delta", "beta"), tid=4000003, time=3 * SECOND)] * 25,
    *[Sample(("main", "omega"), tid=4000003, time=3 * SECOND)] * 15,
    *[Sample(("main", UNMAPPED + i), tid=4000003, time=3 * SECOND) for i in range(10)],
    *[Sample(("main", "delta"), event="page-faults", period=7, time=3 * SECOND)] * 3,
]


@pytest.fixture(scope="module")
def program(module_box):
    need("objcopy")
    program = Program(module_box)
    module_box.run("objcopy", "--redefine-sym", f"omega={MARKUP}", program.path)
    program.write("known.data", SAMPLES)
    return program


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    with Chromium() as chromium:
        yield chromium


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.open(path.as_uri())
        browser.wait_for("document.body?.dataset.ready")

    @staticmethod
    def frame(name):
        return f"""[...document.querySelectorAll("#graph g")]
            .find((g) => g.getAttribute("name") === {json.dumps(name)})?.querySelector("rect")"""

    def text(self, name):
        return self.browser.value(f"document.getElementById('{name}').innerText")

    def click(self, selector):
        self.browser.click(f"document.querySelector({json.dumps(selector)})")

    def widths(self):
        """Of the drawn frames in percent, by depth and name."""
        self.browser.point(self.frame("all"))
        boxes = self.browser.value("""[...document.querySelectorAll("#graph g")].map((g) =>
            [g.__data__.depth, g.getAttribute("name"), g.firstChild.width.baseVal.value])""")
        whole = max(width for _, _, width in boxes)
        widths = collections.Counter()
        for depth, name, width in boxes:
            widths[depth, name] += round(100 * width / whole)
        return widths

    def rows(self):
        return self.browser.value("""[...document.querySelectorAll("tbody tr")]
            .map((row) => [...row.cells].map((cell) => cell.textContent))""")

    def choose(self, name, start):
        self.browser.value(f"""{{
            const list = document.getElementById("{name}");
            list.value = [...list.options].find(({{ text }}) => text.startsWith("{start}")).value;
            list.dispatchEvent(new Event("change"));
        }}""")

    def search(self, text):
        self.browser.value("{ const s = document.getElementById('search'); s.focus(); s.select() }")
        self.browser.call("Input.insertText", text=text)
        return self.text("matched")

    def tooltip(self, name):
        self.browser.mouse("mouseMoved", *self.browser.point(self.frame(name)))
        self.browser.wait_for(f"""document.querySelector("#tooltip .name")?.textContent
                                  === {json.dumps(name)}""")
        return self.text("tooltip")

    def fill(self, name):
        return self.browser.value(f"{self.frame(name)}.getAttribute('fill')")


@pytest.fixture
def page(browser, program):
    program.box.locus("flame", "-i", "known.data", "--title", MARKUP)
    return Page(browser, program.box.path / "flame.html")


def test_zoom_and_inversion(page):
    widths = page.widths()
    assert (widths[1, "one"], widths[3, "alpha"], widths[4, "beta"]) == (50, 50, 55)
    page.browser.click(page.frame("delta"))
    assert page.widths() == {(depth, name): 100 for depth, name in
                             enumerate(["all", "two", "main", "delta", "beta"])}
    assert "25.00% · 25 samples" in page.tooltip("beta")
    page.click("#reset")
    assert page.widths() == widths
    page.click("#invert")
    widths = page.widths()
    assert (widths[1, "beta"], widths[1, "alpha"], widths[2, "delta"]) == (55, 20, 25)
    page.browser.click(page.frame("beta"))
    assert page.widths()[2, "delta"] == round(100 * 25 / 55)


def test_frames_have_their_widths_without_waiting_for_an_animation(page):
    widths = page.browser.value("""document.getElementById("invert").click(),
        [...document.querySelectorAll("#graph rect")].map((rect) => rect.width.baseVal.value)""")
    assert widths and all(widths)


def test_search_counts_each_sample_once(page):
    assert page.search("alpha") == "50.00% matched"
    assert page.fill("alpha") == "var(--match)" != page.fill("beta")
    assert [row[3] for row in page.rows()] == ["alpha"]
    assert page.search("^(alpha|beta)$") == "75.00% matched"
    assert page.search("(") == "0.00% matched"


def test_range_thread_and_event(page):
    bars = "document.getElementById('bars')"
    page.browser.drag(page.browser.point(bars, 0.5), page.browser.point(bars, 0.999))
    assert page.text("summary").startswith("50 samples")
    assert page.widths()[3, "delta"] == 50 and (1, "one") not in page.widths()
    page.browser.drag(page.browser.point(bars, 0.3), page.browser.point(bars, 0.6))
    assert page.text("summary").startswith("0 samples") and page.rows() == []
    page.browser.click(bars)
    page.choose("thread", "one 4000001")
    assert page.text("summary").startswith("50 samples") and page.widths()[4, "beta"] == 60
    page.choose("event", "page-faults")
    assert page.text("summary") == "3 samples · 21 events"


def test_names_stay_text_and_nothing_is_fetched(page):
    assert page.browser.value("document.title") == MARKUP
    page.browser.wait_for(f"{page.frame(MARKUP)}.parentNode.querySelector('div').textContent"
                          f" === {json.dumps(MARKUP)}")
    assert page.tooltip(MARKUP).startswith(MARKUP)
    assert MARKUP in [row[3] for row in page.rows()]
    assert page.search("<img") == "15.00% matched"
    assert page.browser.value("document.images.length") == 0
    assert len(page.browser.seen("Network.requestWillBeSent")) == 1


def test_an_unnamed_frame_gives_its_reason(page):
    name = "[unnamed]"
    assert "10 samples" in page.tooltip(name)
    assert "no-mapping: The recording has no mapping" in page.tooltip(name)
    assert "--unnamed" in page.fill(name) and "--user" in page.fill("main")


def test_the_table_has_the_reports_numbers_and_sorts(browser, program):
    inputs = ["-i", program.write("1.data", random_samples(1, 2000)),
              "-i", program.write("2.data", random_samples(2, 900), base=0x7000000)]
    program.box.locus("flame", *inputs, "-o", "merged.html")
    report = json.loads(program.box.locus("report", "--json", "-s", "sym", *inputs).stdout)
    page = Page(browser, program.box.path / "merged.html")
    rows = {row[3]: [float(cell.strip("%").replace(",", "")) for cell in row[:3]]
            for row in page.rows()}
    assert rows == {row["symbol"]: pytest.approx([row["overhead"], row["children"], row["samples"]],
                                                 abs=0.006) for row in report["events"][0]["rows"]}
    assert list(rows) == sorted(rows, key=rows.get, reverse=True)
    page.click("th:nth-child(4) button")
    assert [row[3] for row in page.rows()] == sorted(rows)


def test_narrow_frames_are_joined_until_they_are_opened(browser, program):
    rare = [Sample(("main", name), period=2) for name in ("beta", "delta", "main")]
    program.box.locus("flame", "-o", "narrow.html", "-i", program.write(
        "narrow.data", [Sample(("main", "alpha"), period=994), *rare]))
    page = Page(browser, program.box.path / "narrow.html")
    assert "0.60% · 3 samples" in page.tooltip("[other]") and (3, "beta") not in page.widths()
    browser.click(page.frame("[other]"))
    assert page.widths()[4, "beta"] == 33


def test_the_differential_graph(browser, program):
    for name, counts in ("old.data", (500, 300, 200)), ("new.data", (300, 495, 205)):
        program.write(name, [Sample(("main", function)) for function, count
                             in zip(("alpha", "beta", "delta"), counts) for _ in range(count)])
    program.box.locus("diff", "old.data", "new.data", "--flame", "diff.html")
    page = Page(browser, program.box.path / "diff.html")
    assert "--shrank" in page.fill("alpha") and "--grew" in page.fill("beta")
    assert page.fill("delta") == "var(--same)"
    assert "50.00% before, 30.00% after: -20.00%" in page.tooltip("alpha")
    assert [row[0] for row in page.rows()[:3]] == ["-20.00%", "+19.50%", "~ +0.50%"]
    assert page.widths()[2, "alpha"] == 30
    page.choose("side", "Widths before")
    assert page.widths()[2, "alpha"] == 50


def test_a_heap_profile_shows_sizes_and_plots_the_live_bytes(browser, box):
    need_perf_events()
    (box.path / "grow.c").write_text("""#include <stdlib.h>
        void *volatile kept[64];
        int main(void) {
            for (int i = 0; i < 64; i++) kept[i] = malloc(16 << 20);
            for (int i = 0; i < 48; i++) free(kept[i]);
        }""")
    box.sh("gcc -g grow.c -o grow; $LOCUS record --heap -o perf.data ./grow")
    box.locus("flame", "-e", "heap-live", "-o", "heap.html")
    page = Page(browser, box.path / "heap.html")
    assert re.search(r"25\d(\.\d)? MiB", page.text("summary"))
    assert re.fullmatch(r"Live heap, at most 1(\.00\d)? GiB", page.text("range"))


def boxes_of(path):
    return [(group.find(f"{SVG}title").text, group.find(f"{SVG}rect").attrib)
            for group in xml.parse(path).iter(f"{SVG}g")]


def test_the_static_picture(program):
    program.box.locus("flame", "-i", "known.data", "-o", "x.svg")
    boxes = dict(boxes_of(program.box.path / "x.svg"))
    whole, part = boxes["all (100 samples, 100.00%)"], boxes[f"{MARKUP} (15 samples, 15.00%)"]
    assert float(part["width"]) / float(whole["width"]) == pytest.approx(0.15, abs=0.002)
    assert any("no-mapping" in title for title in boxes)
    program.box.locus("flame", "-i", "known.data", "-o", "x.svg", "-e", "page-faults")
    assert "delta (3 samples, 100.00%)" in dict(boxes_of(program.box.path / "x.svg"))


def test_a_command_is_recorded_and_drawn(box):
    need_perf_events()
    box.cc("inlined.c", "inlined")
    (box.path / "tmp").mkdir()
    box.locus("flame", "-o", "x.svg", "--", "sh", "-c", "./inlined; exit 3", status=3,
              env=dict(box.env, TMPDIR=str(box.path / "tmp")))
    names = {re.sub(r" \(\d+ samples.*", "", title) for title, _ in boxes_of(box.path / "x.svg")}
    assert {"main", "driver", "worker", "middle", "innermost"} <= names
    assert os.listdir(box.path / "tmp") == [] and not (box.path / "perf.data").exists()


def test_a_command_is_not_run_if_its_picture_cannot_be_written(box):
    assert "cannot create" in box.locus("flame", "-o", "no/x.html", "touch", "ran", status=1).stderr
    assert os.listdir(box.path) == []
