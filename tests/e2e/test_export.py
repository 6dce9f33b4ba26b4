"""Exports hold exactly the recording's stacks, and their real readers accept them."""
import base64
import collections
import json
import os
import pathlib
import re

import pytest

from chosen_addresses import build_id_of
from chromium import Chromium
from conftest import LOCUS, PROGRAMS, need, need_perf_events
from made_up import HOSTILE, THREADS, WIDE, Program, Sample, random_samples

CLOCK = random_samples(3, 1500) + random_samples(4, 500)
FAULTS = [Sample(("main", "beta"), period=5, event="page-faults")] * 4
INPUTS = ["-i", "here.data", "-i", "there.data"]


@pytest.fixture(scope="module")
def program(module_box):
    """Two hosts that have one build at different paths and addresses."""
    program = Program(module_box)
    program.write("here.data", CLOCK[:1500] + FAULTS)
    copy = module_box.path / "copy"
    copy.write_bytes(program.path.read_bytes())
    program.write("there.data", CLOCK[1500:], base=0x7f000000, path=copy)
    return program


def export(program, form, *options):
    return program.box.locus("export", "--format", form, *INPUTS, *options).stdout


def summed(pairs):
    sums = collections.Counter()
    for key, amount in pairs:
        sums[key] += amount
    return sums


def has_protobuf(box):
    return "protobuf: [ on " in box.locus("version", "--build-options").stdout


@pytest.fixture(scope="module")
def pprof(module_box):
    need("go")
    if not has_protobuf(module_box):
        pytest.skip("built without protobuf-c")
    return lambda *arguments: module_box.run("go", "tool", "pprof", *arguments).stdout


def test_folded_stacks_count_samples(program):
    expected = collections.Counter(";".join((each.comm, *each.stack)) for each in CLOCK)
    assert sorted(export(program, "folded").splitlines()) == sorted(
        f"{stack} {count}" for stack, count in expected.items())
    assert export(program, "folded", "-e", "page-faults", "--by-thread") == \
        "one-4000001/4000001;main;beta 4\n"


def test_a_name_cannot_break_a_folded_line(box):
    need("objcopy")
    program = Program(box)
    box.run("objcopy", "--redefine-sym", "alpha=Ljava/Map;::get\n1", program.path)
    program.write("perf.data", [Sample((WIDE, "alpha", HOSTILE))])
    assert box.locus("export", "--format", "folded").stdout == \
        f"one;{WIDE};Ljava/Map:::get\\x0a1;evil\\x1b[2J|name 1\n"


def test_pprof_has_the_reports_totals(program, pprof):
    export(program, "pprof", "-o", "x.pb.gz", "--label", "service=a=b")
    report = json.loads(program.box.locus("report", "--json", "-s", "sym", *INPUTS).stdout)
    rows = report["events"][0]["rows"]

    def top(*options):
        lines = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(\w+)$",
                           pprof("-top", *options, "x.pb.gz"), re.M)
        return {name: (int(flat), int(cumulative)) for flat, cumulative, name in lines}

    assert top("-unit=ns") == {row["symbol"]: (row["period"], row["children_period"])
                               for row in rows}
    assert {name: flat for name, (flat, _) in top("-sample_index=samples").items()} == \
        {row["symbol"]: row["samples"] for row in rows}
    assert top("-sample_index=page-faults:HG") == {"beta": (20, 20), "main": (0, 20)}
    of_thread = top("-sample_index=samples", "-tagfocus=tid=^4000002$")
    assert sum(flat for flat, _ in of_thread.values()) == sum(s.tid == 4000002 for s in CLOCK)
    raw = pprof("-raw", "x.pb.gz")
    assert "comm:[two] pid:[4000001] service:[a=b] tid:[4000002]" in raw
    mapping, = raw.split("Mappings\n")[1].strip().splitlines()
    assert build_id_of(program.box, program.path) in mapping


def test_pprof_has_inlined_lines(module_box, pprof):
    need_perf_events()
    module_box.cc("inlined.c", "inlined")
    module_box.locus("record", "-o", "real.data", "--call-graph", "dwarf", "./inlined")
    module_box.locus("export", "--format", "pprof", "-i", "real.data", "-o", "real.pb.gz")
    source = (PROGRAMS / "inlined.c").read_text().splitlines()
    top = pprof("-top", "-lines", "real.pb.gz")
    for function, mark in ("innermost", "HOT"), ("middle", "CALLS_INNERMOST"):
        line = 1 + next(i for i, text in enumerate(source) if f"/* {mark} */" in text)
        assert re.search(rf" {function} \S*inlined\.c:{line} \(inline\)", top), top
    assert top.startswith("File: inlined\n")


def test_speedscope_stacks_weigh_their_periods(program):
    file = json.loads(export(program, "speedscope"))
    names = [frame["name"] for frame in file["shared"]["frames"]]
    for profile, samples, unit in zip(file["profiles"], (CLOCK, FAULTS), ("nanoseconds", "none"),
                                      strict=True):
        stacks = [tuple(names[frame] for frame in stack) for stack in profile["samples"]]
        assert dict(zip(stacks, profile["weights"], strict=True)) == \
            summed(((each.comm, *each.stack), each.period) for each in samples)
        assert (profile["unit"], profile["endValue"]) == (unit, sum(profile["weights"]))


def test_speedscope_shows_the_totals(program):
    if "SPEEDSCOPE" not in os.environ:
        pytest.skip("SPEEDSCOPE does not name the folder of the npm package speedscope")
    need("chromium")
    program.write("faults.data", [Sample(each.stack, event="page-faults") for each in CLOCK[:900]])
    contents = program.box.locus("export", "--format", "speedscope", "-i", "faults.data").stdout
    loader = program.box.path / "load.js"
    loader.write_text(f"speedscope.loadFileFromBase64('x.speedscope.json', "
                      f"'{base64.b64encode(contents.encode()).decode()}')")
    viewer = pathlib.Path(os.environ["SPEEDSCOPE"]).resolve() / "dist/release/index.html"
    with Chromium(flags=["--enable-unsafe-swiftshader"]) as browser:
        browser.open(f"{viewer.as_uri()}#localProfilePath={loader}&view=sandwich")
        browser.wait_for("document.body.innerText.includes('omega')")
        shown = browser.value("document.body.innerText")
    rows = re.findall(r"([\d,]+) \(\S+%\)\s+([\d,]+) \(\S+%\)\s+(\w+)", shown)
    report = json.loads(program.box.locus("report", "--json", "-ssym", "-i", "faults.data").stdout)
    assert {name: (int(total), int(own)) for total, own, name in rows} == {
        "one": (900, 0),
        **{row["symbol"]: (row["children_period"], row["period"])
           for row in report["events"][0]["rows"]}}


# The required members and columns of GeckoProfile, in the Firefox Profiler's gecko-profile.ts.
NUMBER, NULL = (int, float), type(None)
GECKO_PROFILE = {"meta": dict, "libs": list, "threads": list, "pausedRanges": list,
                 "processes": list}
GECKO_META = {"version": int, "startTime": NUMBER, "shutdownTime": (*NUMBER, NULL),
              "categories": list, "markerSchema": list, "interval": NUMBER, "stackwalk": int,
              "debug": int, "gcpoison": int, "asyncstack": int, "processType": int}
GECKO_THREAD = {"name": str, "registerTime": NUMBER, "processType": str, "tid": int, "pid": int,
                "unregisterTime": (*NUMBER, NULL), "stringTable": list}
GECKO_TABLES = {
    "markers": dict.fromkeys(["name", "startTime", "endTime", "phase", "category", "data"], object),
    "samples": {"stack": (int, NULL), "time": NUMBER, "responsiveness": NUMBER},
    "stackTable": {"prefix": (int, NULL), "frame": int},
    "frameTable": {"location": int, "relevantForJS": bool, **dict.fromkeys(
        ["innerWindowID", "implementation", "line", "column", "category", "subcategory"],
        (int, NULL))},
}


def conforms(members, types):
    return all(isinstance(members[name], kind) for name, kind in types.items())


def gecko_stack(thread, stack):
    if stack is None:
        return ()
    prefix, frame = thread["stackTable"]["data"][stack]
    assert prefix is None or prefix < stack
    location = thread["stringTable"][thread["frameTable"]["data"][frame][0]]
    return *gecko_stack(thread, prefix), re.fullmatch(r"(.*) \(in names\)", location)[1]


def test_firefox_follows_its_definition(program):
    file = json.loads(export(program, "firefox"))
    assert conforms(file, GECKO_PROFILE) and conforms(file["meta"], GECKO_META)
    categories = file["meta"]["categories"]
    assert "grey" in [category["color"] for category in categories]
    found = collections.Counter()
    for thread in file["threads"]:
        assert conforms(thread, GECKO_THREAD)
        assert (thread["pid"], thread["name"]) == THREADS[thread["tid"]]
        for name, columns in GECKO_TABLES.items():
            assert thread[name]["schema"] == {column: i for i, column in enumerate(columns)}
            assert all(conforms(dict(zip(columns, row, strict=True)), columns)
                       for row in thread[name]["data"])
        assert {categories[row[6]]["name"] for row in thread["frameTable"]["data"]} == {"User"}
        samples = thread["samples"]["data"]
        assert samples == sorted(samples, key=lambda sample: sample[1])
        found.update((thread["tid"], int(time), gecko_stack(thread, stack))
                     for stack, time, _ in samples)
    assert found == collections.Counter((each.tid, each.time // 10**6 - 1000, each.stack)
                                        for each in CLOCK)


@pytest.mark.parametrize("command", [
    "export --format folded", "export --format firefox", "export --format speedscope", "flame"])
def test_output_is_the_same_for_any_number_of_threads(program, command):
    program.write("large.data", random_samples(5, 12000))
    first, second = (program.box.locus(*command.split(), "-i", "large.data", "-o", "-",
                                       "--threads", count).stdout for count in (1, 4))
    assert first == second and "omega" in first


@pytest.mark.parametrize("words, status, message", [
    ("export -o kept", 2, "choose a --format"),
    ("export --format folded --label a=b -o kept", 2, "only the pprof format"),
    ("export --format pprof --label a -o kept", 2, "KEY=VALUE"),
    ("export --format folded -e cycles -o kept", 1, "only of cpu-clock:HG, page-faults"),
    ("export --format folded --comms nobody -o kept", 1, "no samples"),
    ("export --format folded -o here.data", 2, "also an input"),
    ("flame -o here.data", 2, "also an input"),
    ("flame -o kept -i missing.data", 1, "missing.data"),
    ("flame -o /dev/full", 1, "No space left"),
    ("flame -o kept true", 2, "either a recording"),
])
def test_a_failure_loses_nothing(program, words, status, message):
    folder = program.box.path
    (folder / "kept").write_text("earlier")
    before = sorted(os.listdir(folder)), (folder / "here.data").read_bytes()
    command, *rest = words.split()
    assert message in program.box.locus(command, "-i", "here.data", *rest, status=status).stderr
    assert (sorted(os.listdir(folder)), (folder / "here.data").read_bytes()) == before
    assert (folder / "kept").read_text() == "earlier"


@pytest.mark.parametrize("command", [
    "export --format folded", "export --format pprof --label a=b", "export --format firefox",
    "export --format speedscope", "flame -o -", "diff few.data --flame few.svg"])
def test_each_allocation_may_fail(program, command):
    failing = pathlib.Path(LOCUS).with_name("locus-failing")
    if not failing.exists() or ("pprof" in command and not has_protobuf(program.box)):
        pytest.skip(f"needs {failing}, which `make test` builds, and protobuf-c for pprof")
    program.write("few.data", CLOCK[:5])

    def run(allocation):
        return program.box.run(failing, *command.split(), "--threads", 1, "-i", "few.data",
                               env=dict(program.box.env, FAIL_ALLOCATION=str(allocation)),
                               status=None)

    never, reading = 10**9, 50  # the allocations that come first are those of every command
    right = run(never)
    count = never - int(re.search(r"allocations left: (\d+)", right.stderr)[1])
    assert right.returncode == 0 and count > reading
    for allocation in range(reading, count):
        done = run(allocation)
        said_so = done.returncode == 1 and "memory" in done.stderr
        assert said_so or (done.returncode, done.stdout) == (0, right.stdout), allocation
