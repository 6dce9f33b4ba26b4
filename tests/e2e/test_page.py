"""The page of `locus flame`, from file://, in Chromium and in Firefox."""
import json
import random
import re

import pytest

import made_up
from chromium import Chromium
from conftest import PROGRAMS, need, need_perf_events, need_root
from firefox import Firefox
from flame_page import MANY, MARKUP, SAMPLES, Page, by_id, known_program
from made_up import SECOND, Sample, random_samples
from test_data import INLINE_ATOMICS


@pytest.fixture(scope="module")
def program(module_box):
    return known_program(module_box)


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    need(request.param)
    with (Chromium if request.param == "chromium" else Firefox)() as started:
        yield started


@pytest.fixture
def page_of(browser, program, request):
    """Opens the page that `make(path)` writes. It is made once, for both browsers."""
    def open_page(make, fragment="", name=request.node.originalname):
        path = program.box.path / f"{name}.html"
        if not path.exists():
            make(path)
        return Page(browser, path, fragment)
    return open_page


def drawing(program, samples, *flags, **options):
    return lambda path: program.box.locus(
        "flame", "-o", path, "-i", program.write(f"{path.stem}.data", samples, **options), *flags)


def recording(program, script):
    need_perf_events()
    return lambda path: program.box.sh(script.replace("PAGE", path.name))


@pytest.fixture
def page(page_of, program):
    return page_of(drawing(program, SAMPLES, "--title", MARKUP), name="known")


def test_zoom_and_inversion(page):
    widths = page.widths()
    assert (widths[1, "one"], widths[3, "alpha"], widths[4, "beta"]) == (50, 50, 55)
    page.browser.click(page.frame("delta"))
    zoomed = {(depth, name): 100 for depth, name in
              enumerate(["all", "two", "main", "delta", "beta"])}
    assert page.widths() == zoomed and "25.00% · 25 samples" in page.tooltip("beta")
    page.press("Inverted")
    assert page.widths()[2, "delta"] == 100 and page.text("within") == "Only within delta"
    page.press("Flame")
    assert page.widths() == zoomed
    page.press("Reset")
    assert page.widths() == widths
    page.press("Inverted")
    widths = page.widths()
    assert (widths[1, "beta"], widths[1, "alpha"], widths[2, "delta"]) == (55, 20, 25)
    page.browser.click(page.frame("beta"))
    assert page.widths()[2, "delta"] == round(100 * 25 / 55)
    page.press("Flame")
    assert page.widths()[3, "delta"] == round(100 * 25 / 55) and MARKUP not in page.names()


@pytest.mark.parametrize("view", ["", "inverted"])
def test_clicks_on_other_reach_the_rarest_frames(page_of, program, view):
    page = page_of(drawing(program, [Sample(("main", name)) for name in MANY]), f"view={view}")
    assert not page.names() & set(MANY)
    page.browser.click(page.frame("[other]"))
    assert 200 < len(page.names() & set(MANY)) < 300
    assert [depth for depth, name in page.widths() if name == "[other]"] == [1 if view else 3]


def test_a_sliver_beside_a_wide_frame_can_be_reached(page_of, program):
    page = page_of(drawing(program, [Sample(("main", "alpha"), period=10**6),
                                     Sample(("main", "beta"))]))
    page.browser.click(page.frame("main"))
    page.browser.click(page.frame("[other]"))
    assert page.widths()[4, "beta"] == 100


def test_a_graph_with_too_many_frames_marks_what_it_leaves_out(page_of, program):
    page = page_of(drawing(program, [Sample((name, *["alpha"] * 60)) for name in MANY[:40]]))
    tops = page.value("""d3.selectAll("#graph g").data()
        .filter((node) => !node.children).map((node) => [node.depth, node.data.frame.name])""")
    assert len(tops) == 40 and {name for depth, name in tops if depth < 62} == {"[other]"}


def test_the_view_is_in_the_address(page):
    def view():
        return (page.widths(), page.text("summary"), page.text("matched"), page.text("range"),
                page.value(f"{by_id('thread')}.value"))
    views = [view()]
    for step in (lambda: page.browser.click(page.frame("delta")), lambda: page.search("beta"),
                 lambda: page.drag("bars", 0.5, 0.999),
                 lambda: page.choose("thread", "two 4000003/")):
        step()
        views.append(view())
        assert views[-1] != views[-2]
    page.browser.reload()
    page.wait()
    assert view() == views.pop()
    while views:
        page.go_back()
        assert view() == views.pop()


def test_a_nonsensical_address_shows_the_whole(page_of, page):
    keys = "event threads range side view hide function strip tab zoom invertedZoom".split()
    page = page_of(None, "&".join(f"{key}=constructor" for key in keys), name="known")
    assert page.widths()[4, "beta"] == 55


def test_a_row_takes_the_graph_to_its_function(page_of, program):
    page = page_of(drawing(program, [Sample(("main", "alpha"), period=10**6),
                                     *[Sample(("main", "beta", name)) for name in MANY[:150]]]))
    matched = page.search("f1")
    scrolled = "document.querySelector('.table').scrollTop"
    page.browser.point(page.row("f149"))
    before = page.value(scrolled)
    page.browser.click(page.row("f149"))
    assert page.widths()[4, "f149"] == 100
    assert page.value(f"{page.frame('f149')}.matches('.chosen')")
    assert page.text("matched") == matched and page.value(scrolled) == before > 0
    page.press("Reset")
    page.press("Inverted")
    page.browser.click(page.row("beta"))
    assert page.widths()[2, "beta"] == 100


def test_search(page_of, program, page):
    assert page.search("alpha") == "50.00% matched"
    assert page.fill("alpha") == "var(--match)" != page.fill("beta")
    assert [row[3] for row in page.rows()] == ["alpha"]
    assert page.search("^(alpha|beta)$") == "75.00% matched"
    assert page.search("two") == "50.00% matched"
    page = page_of(drawing(program, [Sample(("main", name), period=period) for name, period in
                                     [("call", 1), ("bit_or", 2), ("plus", 3), ("load", 4)]]))
    for search, share in {"V::operator()": 10, "operator|": 20, "^builtins_": 40, "^BUILT": 0,
                          "operator||": 0, "[": 0}.items():
        assert page.search(search) == f"{share}.00% matched"


def test_range_thread_and_event(page):
    page.drag("bars", 0.5, 0.999)
    assert page.text("summary").startswith("50 samples")
    assert page.widths()[3, "delta"] == 50 and (1, "one") not in page.widths()
    page.drag("bars", 0.3, 0.6)
    assert re.fullmatch("There are no samples of .* in this range of time.", page.text("empty"))
    assert page.rows() == []
    page.browser.click(by_id("bars"))
    page.choose("thread", "one 4000001/")
    assert page.text("summary").startswith("50 samples") and page.widths()[4, "beta"] == 60
    page.choose("event", "page-faults")
    assert page.text("summary") == "3 samples · 21 events"
    page.choose("thread", "two 4000003/")
    page.choose("event", "cpu-clock")
    assert page.names() >= {"two", "delta"} and "one" not in page.names()


def test_any_thread_or_process_can_be_chosen(page_of, program, monkeypatch):
    threads = {5000000 + i: (5000000 + i // 10 * 10, "pool") for i in range(700)}
    monkeypatch.setattr(made_up, "THREADS", threads)
    page = page_of(drawing(program, [Sample(("main",), tid=tid, period=5000700 - tid)
                                     for tid in threads]))
    page.choose("thread", "pool 5000690/5000699")
    assert page.text("summary").startswith("1 sample ")
    page.choose("thread", "pool 5000690 ")
    assert page.text("summary").startswith("10 samples")


def test_damage_and_losses_are_told(page_of, program, browser):
    def make(path):
        data = program.box.path / program.write("lossy.data", SAMPLES, lost=25)
        data.write_bytes(data.read_bytes()[:-20])
        program.box.locus("flame", "-q", "-i", data.name, "-o", path)
    notices = page_of(make).text("notices")
    assert "lossy.data is cut short" in notices and re.search(r"25 samples .* were lost", notices)
    whole = program.box.locus("flame", "-i", "known.data", "-o", "-", text=False).stdout
    (program.box.path / "cut.html").write_bytes(whole[:-150])
    Page(browser, program.box.path / "cut.html")
    assert "This file is cut short" in browser.value("document.body.innerText")


def test_totals_stay_exact_past_a_million_frames(page_of, program):
    def make(path):
        draw = random.Random(1)
        drawing(program, [Sample(("main", *draw.choices(MANY, k=50), "alpha" if i % 4 else "beta",
                                  *draw.choices(MANY, k=50)),
                                 tid=4000001 + i % 2, time=SECOND + i * 10**5)
                          for i in range(11000)])(path)
    page = page_of(make)
    assert "[other]" in page.text("notices")
    assert page.search("alpha") == "75.00% matched" and page.rows()[0][1] == "75.00%"
    page.choose("thread", "one 4000001/")
    assert page.rows()[0][1] == "50.00%"
    page.drag("bars", 0.1, 0.5)
    assert page.text("matched").startswith("≥")


def test_names_stay_text_and_nothing_is_fetched(page):
    assert page.value("document.title") == MARKUP
    page.browser.click(page.frame(MARKUP))
    page.browser.wait_for(f"{page.frame(MARKUP)}.parentNode.querySelector('div').textContent"
                          f" === {json.dumps(MARKUP)}")
    assert page.tooltip(MARKUP).startswith(MARKUP)
    assert MARKUP in [row[3] for row in page.rows()]
    assert page.search("<img") == "15.00% matched"
    for title in "Inverted", "Callers and callees", "Threads", "Names", "Code":
        page.press(title)
        assert page.value("document.images.length") == 0
    assert MARKUP in page.value("document.querySelector('#panel select').selectedOptions[0].text")
    assert page.value("performance.getEntriesByType('resource').length") == 0


def test_what_has_no_name_gives_its_reason(page):
    assert "10 samples" in page.tooltip("[unnamed]")
    assert "no-mapping: The recording has no mapping" in page.tooltip("[unnamed]")
    assert "--unnamed" in page.fill("[unnamed]") and "--user" in page.fill("main")
    page.press("Names")
    assert page.rows()[0][:2] == ["9.71%", "No name · no-mapping"]


def test_a_long_name_keeps_its_end(page_of, program):
    page = page_of(drawing(program, [Sample(("main", "alpha"), period=91),
                                     Sample(("main", "reduce"), period=9)]))
    label = page.frame("v8::internal::compiler::GraphReducer::ReduceTop") + ".parentNode"
    page.browser.wait_for(f"{label}.querySelector('div').textContent === '…ReduceTop'")


def test_the_keyboard(page):
    def keys(selector, *names, shift=False):
        page.value(f"document.querySelector('{selector}').focus()")
        for name in names:
            page.browser.key(name, shift)
    keys('#graph [tabindex="0"]', "ArrowUp", "ArrowRight")
    assert page.text("tooltip").startswith("two")
    keys(":focus", "Enter")
    assert "one" not in page.names()
    page.search("beta")
    keys("#search", "Escape")
    assert page.text("matched") == "" and "one" not in page.names()
    keys('tbody [tabindex="0"]', "ArrowDown", "Enter")
    assert page.widths()[3, "alpha"] == 100
    keys(":focus", "Escape")
    keys("#bars", "ArrowRight")
    assert page.text("summary").startswith("50 samples")
    keys("#bars", "ArrowRight")
    keys("#bars", "ArrowRight", shift=True)
    assert page.text("range") == "0.045 s to 0.135 s (90 ms)"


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
    page.press("Function")
    assert [row[3] for row in page.rows()] == sorted(rows)


def test_callers_and_callees(page):
    page.press("Callers and callees")
    assert page.widths("callers")[1, "delta"] == round(100 * 25 / 55)
    page.browser.click(page.frame("alpha", "callers"))
    assert page.widths() == {(0, "alpha"): 100, (1, "alpha"): 40, (1, "beta"): 60}
    assert page.widths("callers")[1, "main"] == 100


def test_recursion_is_folded(page_of, program):
    page = page_of(drawing(program, [Sample(("main", *("alpha", "beta") * depth, "delta"))
                                     for depth in (1, 2, 5)]))
    rows = page.rows()
    page.press("Fold recursion")
    assert page.widths() == {(depth, name): 100 for depth, name in
                             enumerate(["all", "one", "main", "alpha", "beta", "delta"])}
    assert page.rows() == rows


def test_the_heat_map_shows_a_stall(page_of, program):
    page = page_of(drawing(program, [
        Sample(("main", "beta" if 7000 <= ms < 7200 else "alpha"), time=SECOND + ms * 10**6)
        for ms in range(0, 20000, 5) if not 12500 <= ms < 12550]), "strip=heat")
    assert page.pixel("heat", 12.5 / 20, 0.51)[3] == 0
    assert page.pixel("heat", 12.5 / 20, 0.6)[3] > 200
    page.drag("heat", (7.5 / 20, 0.05), (7.5 / 20, 0.15))
    assert page.widths()[3, "beta"] == 100


def test_lanes_choose_threads_and_times(page):
    page.press("Threads")
    assert page.text("lane-names").splitlines() == ["one 4000001/4000001", "two 4000003/4000003"]
    page.browser.click(by_id("lane-canvas"), 0.5, 0.75)
    assert "one" not in page.names()
    page.press("Reset")
    page.press("Processes")
    page.drag("lane-canvas", 0.5, 0)
    assert "two" not in page.names() and page.text("lane-names") == "one 4000001"


def test_waits(page_of, program):
    need_root("wake-ups come from tracepoints")
    program.box.cc("late_waker.c", "late", "-pthread")
    page = page_of(recording(program, "$LOCUS flame --off-cpu -o PAGE -- ./late"), "tab=waits")
    waiting = page.tooltip_at(by_id("lane-canvas"), 0.5, 0.25)
    assert re.search(r"blocked for [\d.]+ s · pipe in <img src=y> · woken by <img src=x>", waiting)
    assert "on the critical path" in page.tooltip_at(by_id("lane-canvas"), 0.5, 0.75)
    page.drag("bars", 0.4, 0.6)
    length = re.search(r"\((.*)\)", page.text("range"))[1]
    page.browser.click(by_id("lane-canvas"), 0.5, 0.25)
    assert page.rows() == [[length, "1", length, "pipe", "<img src=y>", "<img src=x>"]]
    page.browser.click(page.row("pipe"))
    shown, unit = page.text("summary").split()[-2:]
    assert (float(shown), unit) == (pytest.approx(float(length.split()[0]), rel=0.001), "ms")
    assert "schedule" in page.names()
    page.press("kernel")
    assert "schedule" not in page.names() and "<img src=y>" in page.names()
    page.press("Inverted")
    assert "<img src=y>" in page.names()
    page.choose("thread", "All")
    page.choose("event", "wakeup-time")
    assert page.text("summary") == length
    page.press("Critical path")
    assert page.rows()[0][0] == length and page.rows()[0][4].startswith("<img src=x>")
    page.press("Stalls")
    page.browser.click(page.row("waker"))
    assert re.search(r"\(2[\d.]* s\)", page.text("range")) and "<img src=y>" not in page.names()
    assert page.value("document.images.length") == 0


def test_code_and_inlined_frames(page_of, program):
    program.box.cc("inlined.c", "inlined")
    page = page_of(recording(program, "$LOCUS flame --keep code.data -o PAGE -- ./inlined"))
    assert "innermost" in page.names()
    page.press("inlined")
    assert "innermost" not in page.names() and page.rows()[0][3] == "worker"
    page.press("Code")
    for table in 0, 1:
        shares = [float(row[0][:-1] or 0) for row in page.rows(table)]
        assert sum(shares) == pytest.approx(100, abs=0.2)
    hottest = max(page.rows(), key=lambda row: float(row[0][:-1] or 0))
    source = (PROGRAMS / "inlined.c").read_text().splitlines()[int(hottest[2]) - 1]
    assert source.strip() not in page.value("document.documentElement.textContent")
    page = page_of(recording(program, "$LOCUS flame --source -i code.data -o PAGE"),
                   "tab=code", "source")
    assert [hottest[0], "inlined.c", hottest[2], source.strip()] in page.rows()


def test_code_follows_the_selection(page):
    page.press("Code")
    chosen = "document.querySelector('#panel select').selectedOptions[0].text"
    assert page.value(chosen) == "55.00% beta"
    page.choose("thread", "one 4000001/")
    assert page.value(chosen) == "60.00% beta"


def test_native_frames_are_hidden(page_of, program):
    (program.box.path / "spin.py").write_text(
        "def spin():\n    for _ in range(10**7): pass\nspin()")
    page = page_of(recording(program, "$LOCUS flame -o PAGE -- /usr/bin/python3 spin.py"))
    assert "Py_BytesMain" in page.names()
    page.press("native")
    assert "Py_BytesMain" not in page.names() and "spin" in page.rows()[0][3]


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


def test_a_comparison_of_unlike_recordings(browser, program):
    sides = {"a": [Sample(("main", "alpha"), period=7)] * 300 + [Sample(("main",))] * 41,
             "b": [Sample(("main", name), period=3 + i) for i, name in enumerate(MANY[:20])] * 40 +
                  [Sample(("main",), event="page-faults")] * 50}
    for folder, samples in sides.items():
        (program.box.path / folder).mkdir(exist_ok=True)
        program.write(f"{folder}/perf.data", samples)
    program.box.locus("diff", "a/perf.data", "b/perf.data", "--flame", "unlike.html")
    page = Page(browser, program.box.path / "unlike.html")
    assert page.value("document.title") == "a/perf.data → b/perf.data"
    assert "page-faults" not in page.text("event") and "is left out" in page.text("notices")
    assert page.value("""[...document.querySelectorAll("#graph rect")]
        .every((rect) => getComputedStyle(rect).fill !== "rgb(0, 0, 0)")""")


def test_the_heap(page_of, program):
    (program.box.path / "grow.c").write_text("""#include <stdlib.h>
        void *volatile kept[64];
        void grow(int i) __asm__("\\"<img src=x>\\"");
        void grow(int i) { kept[i] = malloc(16 << 20); }
        int main(void) {
            for (int i = 0; i < 64; i++) grow(i);
            for (int i = 0; i < 48; i++) free(kept[i]);
        }""")
    page = page_of(recording(program, """gcc -g grow.c -o grow
        $LOCUS record --heap -o heap.data ./grow
        $LOCUS flame -i heap.data -e heap-live -o PAGE"""), "tab=heap")
    assert re.search(r"25\d(\.\d)? MiB", page.text("summary"))
    assert re.fullmatch(r"Live heap, at most 1(\.00\d)? GiB", page.text("range"))
    assert page.rows()[0][:4] == ["256 MiB", "1 GiB", "1 GiB", "<img src=x>"]


def test_shared_cache_lines(page_of, program):
    program.box.cc("sharing.c", "sharing", "-pthread", *INLINE_ATOMICS)
    program.box.run("objcopy", "--redefine-sym", f"write_left={MARKUP}", "sharing")
    page = page_of(recording(program, """
        $LOCUS c2c record --infer -o c2c.data ./sharing false atomic global threads
        $LOCUS flame -i c2c.data -o PAGE"""), "tab=sharing")
    assert page.rows()[0][1] == "false sharing" and "Add 56 bytes of padding" in page.text("panel")
    assert [row[0] for row in page.rows(1)] == ["0", "8"] and MARKUP in page.rows(1)[0][4]
