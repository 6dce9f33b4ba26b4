"""The options of report and script that choose events, nest rows and trim stacks."""
import collections
import csv
import json
import os
import re
import resource
import subprocess

import pytest

from conftest import LOCUS, need, need_perf_events
from made_up import SECOND, Program, Sample, random_samples

SAMPLES = random_samples(seed=2, count=2000)
SMALL = [Sample(("main", "alpha", "beta"), 50), Sample(("main", "alpha", "delta"), 30),
         Sample(("main", "beta"), 20), Sample(("main", "omega"), 7, event="page-faults")]


@pytest.fixture(scope="module")
def program(module_box):
    made = Program(module_box)
    made.write("random.data", SAMPLES)
    made.write("small.data", SMALL)
    return made


def rows(program, name, *flags):
    done = program.box.locus("report", "--json", "-i", name, *flags)
    return json.loads(done.stdout)["events"][0]["rows"]


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip("# .")]


def test_a_hierarchy_sums_and_sorts_each_level(program):
    sums = collections.Counter()
    for sample in SAMPLES:
        keys = (sample.comm, sample.cpu, sample.stack[-1])
        for level in range(3):
            sums[keys[:level + 1]] += sample.period
    expected = sorted(sums, key=lambda keys: [(-sums[keys[:i + 1]], keys[i])
                                              for i in range(len(keys))])
    found = rows(program, "random.data", "-H", "-s", "comm,cpu,sym")
    assert [(row["period"], *(row[key] for key in ("comm", "cpu", "symbol")[:row["level"] + 1]))
            for row in found] == [(sums[keys], *keys) for keys in expected]


@pytest.fixture(scope="module")
def recorded(module_box):
    need_perf_events()
    need("perf")
    module_box.cc("report_work.c", "work", "-O0", "-fno-omit-frame-pointer", "-pthread")
    module_box.sh("perf record -N -e cpu-clock:u -g -o work.data sh -c './work 100; true'")
    return module_box


@pytest.mark.parametrize("flags", [
    "report --stdio --hierarchy -n -g none --percent-limit 20 -s comm,dso,sym",
    "report --stdio --no-children -g none --percent-limit 20 -s sym -p ^descend",
    "report --stdio --no-children --percent-limit 20 -s sym --ignore-callees ^work",
    "report --tasks", "script --stop-bt descend -F comm,ip,sym -S leaf"])
def test_perf_prints_the_same(recorded, flags):
    def comparable(text):
        text = re.sub(r"^\t +\w+|^#.*|\| +", "", text, flags=re.M)
        return sorted(lines(text))
    ours, perfs = (recorded.run(tool, *flags.split(), "-i", "work.data").stdout
                   for tool in (LOCUS, "perf"))
    assert comparable(ours) == comparable(perfs) != []


def test_mappings_are_listed_under_their_threads(recorded):
    text = recorded.locus("report", "--mmaps", "-i", "work.data").stdout
    inode = os.stat(recorded.path / "work").st_ino
    assert re.search(rf"\| \w+\n( {{33}}.*\n)*? {{33}}\w+-\w+ r-xp \w+ {inode} .*/work\n", text)


def test_parents_and_ignored_callees(program):
    def periods(*flags):
        return {(row["symbol"], row.get("parent")): row["period"]
                for row in rows(program, "small.data", "--no-children", *flags)}
    assert periods("-p", "^(alpha|main)$") == {
        ("beta", "alpha"): 50, ("delta", "alpha"): 30, ("beta", "main"): 20}
    assert periods("-p", "alpha", "-x") == {("beta", None): 50, ("delta", None): 30}
    assert periods("--ignore-callees", "^al") == {("alpha", None): 80, ("beta", None): 20}
    assert "no regular expression" in program.box.locus("report", "-i", "small.data", "-p", "(",
                                                        status=2).stderr


def test_events_are_chosen_by_name(program):
    assert [row["symbol"] for row in rows(program, "small.data", "-e", "page-faults",
                                          "--no-children")] == ["omega"]
    assert "no event is called 'cycles'; the recording has cpu-clock" in program.box.locus(
        "report", "-i", "small.data", "-e", "page-faults,cycles", status=1).stderr


def test_a_group_is_sorted_by_any_member_and_may_drop_empty_ones(program):
    flags = ["--group", "-q", "--no-children", "-g", "none", "-s", "sym"]
    text = program.box.locus("report", "-i", "small.data", "--group-sort-idx", 1, *flags).stdout
    assert [line.split()[-1] for line in lines(text)] == ["omega", "beta", "delta"]
    for more, shares in ([], 2), (["--skip-empty"], 1):
        text = program.box.locus("report", "-i", "random.data", *flags, *more).stdout
        assert lines(text)[0].count("%") == shares


def test_rows_measure_their_periods(program):
    for row in rows(program, "random.data", "--no-children", "-s", "sym", "-F",
                    "+period_max,period_p50"):
        periods = sorted(sample.period for sample in SAMPLES if sample.stack[-1] == row["symbol"])
        median = periods[(len(periods) - 1) // 2]
        assert row["period_max"] == periods[-1] and median <= row["period_p50"] <= median * 17 / 16
    program.write("times.data", [Sample(("alpha",), 1500000), Sample(("beta",), 12 * SECOND)])
    text = program.box.locus("report", "-i", "times.data", "-g", "none", "-F", "amount,sym").stdout
    assert lines(text)[-3:] == ["# Time Symbol", "12.0 s [.] beta", "1.50 ms [.] alpha"]


def test_numbers_tell_rows_apart(program):
    addresses = [0x50000000 + i * i % 977 for i in range(5000)]
    program.write("spread.data", [Sample((address,)) for address in addresses])
    counts = collections.Counter(addresses)
    for flags in ["--no-children"], []:
        found = rows(program, "spread.data", "-s", "addr", *flags)
        assert [(row["addr"], row["samples"]) for row in found] == [
            (hex(address), counts[address])
            for address in sorted(counts, key=lambda address: (-counts[address], address))]


@pytest.fixture
def renamed(box):
    """Gives a program whose function alpha has another name."""
    def make(name):
        made = Program(box)
        box.run("objcopy", "--redefine-sym", f"alpha={name}", made.path)
        made.write("perf.data", [Sample(("main", "alpha"), 2), Sample(("main", "beta"))])
    return make


def test_one_long_name_pads_no_other_line(box, renamed):
    renamed("x" * 3000)
    text = box.locus("report", "-s", "sym,dso", "-g", "none").stdout
    assert "x" * 3000 + "  names" in text
    assert sorted(map(len, text.splitlines()))[-2] < 100


@pytest.mark.parametrize("name", ["@SUM(A1,B1)", '"a,b', "+1,2"])
def test_a_name_is_one_harmless_cell(box, renamed, name):
    renamed(name)
    text = box.locus("report", "-t,", "-q", "-s", "srcline,parent", "-p", ".", "--no-children",
                     "-g", "folded,0").stdout
    table = [row for row in csv.reader(text.splitlines()) if row]
    assert [len(row) for row in table] == [3, 2, 3, 2]
    assert not any(cell.strip()[0] in '=+-@"' for row in table for cell in row)


def test_a_fractal_graph_is_not_held_in_memory(program):
    if "asan" in program.box.run("ldd", LOCUS, status=None).stdout:
        pytest.skip("the sanitizer's own memory would hide the difference")
    stacks = [("alpha", "beta") * depth + ("omega",) for depth in range(1, 1500)]
    program.write("mutual.data", [Sample(stack) for stack in stacks])
    child = program.box.start(LOCUS, "report", "-i", "mutual.data", "-g", "fractal,0",
                              "--threads", 2, stdout=subprocess.PIPE)
    size = sum(map(len, iter(lambda: child.stdout.read(1 << 20), b"")))
    status, usage = os.wait4(child.pid, 0)[1:]
    # A child's peak starts as that of its parent.
    most = max(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, 80 << 20)
    assert status == 0 and size > 150 << 20 and usage.ru_maxrss * 1024 <= most


def test_script_switches_on_and_off_and_dumps_each_event(program):
    events = ["cpu-clock", "page-faults", "cpu-clock", "cpu-clock", "page-faults", "cpu-clock"]
    program.write("switch.data", [Sample(("main",), period, time=SECOND + period, event=event)
                                  for period, event in enumerate(events, 1)])

    def shown(*flags):
        return program.box.locus("script", "-i", "switch.data", "-F", "period", *flags).stdout
    assert shown("--switch-on", "page-faults").split() == list("3456")
    assert shown("--switch-off", "page-faults").split() == ["1"]
    assert shown("--switch-on", "page-faults", "--switch-off", "page-faults",
                 "--show-on-off-events").split() == list("2345")
    assert shown("--per-event-dump") == ""
    assert [path.read_text().split() for path in sorted(program.box.path.glob("switch.data.*"))
            ] == [list("1346"), list("25")]
