"""locus report: exact sums on made-up recordings, and agreement with perf on real ones."""
import collections
import json
import re
import shutil
import struct

import pytest

from conftest import PROGRAMS, need, need_perf_events, need_root
from made_up import HOSTILE, SECOND, THREADS, WIDE, Program, Sample, random_samples

SAMPLES = random_samples(seed=1, count=8000)
TOTAL = sum(sample.period for sample in SAMPLES)
SMALL = [Sample(("main", "alpha", "beta"), 50), Sample(("main", "alpha", "delta"), 30),
         Sample(("main", "beta"), 20)]


@pytest.fixture(scope="module")
def program(module_box):
    made = Program(module_box)
    made.write("random.data", SAMPLES)
    made.write("small.data", SMALL)
    return made


@pytest.fixture
def report(program):
    def run(file, *flags, **options):
        return program.box.locus("report", "-i", file, *flags, **options)
    return run


def rows_of(done, event=0):
    return json.loads(done.stdout)["events"][event]["rows"]


def sums(samples, key):
    totals = collections.Counter()
    for sample in samples:
        totals[key(sample)] += sample.period
    return totals


def body(done):
    return [line.rstrip() for line in done.stdout.splitlines() if line and line[0] != "#"]


@pytest.mark.parametrize("name, member, key", [
    ("sym", "symbol", lambda sample: sample.stack[-1]),
    ("comm", "comm", lambda sample: sample.comm),
    ("tid", "tid", lambda sample: sample.tid),
    ("pid", "pid", lambda sample: sample.tid),
    ("tgid", "tgid", lambda sample: THREADS[sample.tid][0]),
    ("cpu", "cpu", lambda sample: sample.cpu),
    ("dso", "dso", lambda sample: "names"),
    ("srcfile", "srcfile", lambda sample: "report_names.c"),
    ("time", "time", lambda sample: sample.time // (SECOND // 10) / 10),
])
def test_each_key_sums_its_samples(report, name, member, key):
    rows = rows_of(report("random.data", "--json", "--no-children", "-s", name))
    assert {row[member]: row["period"] for row in rows} == sums(SAMPLES, key)
    assert [row["period"] for row in rows] == sorted((row["period"] for row in rows), reverse=True)


def test_children_count_a_sample_once_however_deep_the_recursion(report):
    for row in rows_of(report("random.data", "--json")):
        assert row["children_period"] == sum(
            sample.period for sample in SAMPLES
            if sample.comm == row["comm"] and row["symbol"] in sample.stack)


def expected_stacks(name, children, order):
    """A row's own samples give their whole stack, and its callees' the part from the row on."""
    stacks = collections.Counter()
    for sample in SAMPLES:
        stack = sample.stack if order == "caller" else sample.stack[::-1]
        if sample.stack[-1] == name:
            stacks[stack] += sample.period
        elif children and name in stack:
            stacks[stack[stack.index(name):]] += sample.period
    return stacks


@pytest.mark.parametrize("order", ["caller", "callee"])
@pytest.mark.parametrize("children", [True, False])
def test_call_graphs_hold_exactly_their_rows_stacks(report, children, order):
    flags = ["-s", "sym", "--children" if children else "--no-children", "-g"]
    found = {}
    for line in body(report("random.data", *flags, f"folded,0,{order},period")):
        if line[0] == " ":
            stacks = found[line.split()[-1]] = {}
        else:
            stacks[tuple(line.split()[1].split(";"))] = int(line.split()[0])
    assert found == {name: expected_stacks(name, children, order) for name in found}
    assert len(found) == 5

    for row in rows_of(report("random.data", "--json", *flags, f"graph,1,{order}")):
        prefixes = collections.Counter()
        for stack, period in expected_stacks(row["symbol"], children, order).items():
            prefixes.update({stack[:end + 1]: period for end in range(len(stack))})
        paths = []
        for node in row["graph"]:
            paths.append((*(() if node["parent"] is None else paths[node["parent"]]),
                          node["symbol"]))
        assert dict(zip(paths, (node["period"] for node in row["graph"]))) == {
            path: period for path, period in prefixes.items() if period >= TOTAL // 100}


@pytest.mark.parametrize("flags", [[], ["-g", "fractal,2,callee,address"], ["--json", "-g"],
                                   ["--no-children", "-g", "flat,0", "-s", "tid,time,srcline"]])
def test_output_is_the_same_for_any_number_of_threads(report, flags):
    outputs = {report("random.data", "--threads", count, *flags).stdout for count in (1, 2, 8)}
    assert len(outputs) == 1 and "alpha" in outputs.pop()


def test_the_layout_is_perfs(report):
    done = report("small.data", "--no-children", "-n", "--show-total-period")
    assert [line.rstrip() for line in done.stdout.splitlines()][3:22] == """\
# Total Lost Samples: 0
#
# Samples: 3  of event 'cpu-clock'
# Event count (approx.): 100
#
# Overhead       Samples        Period  Command  Shared Object  Symbol
# ........  ............  ............  .......  .............  .........
#
    70.00%             2            70  one      names          [.] beta
            |
            ---beta
               |
               |--50.00%--alpha
               |          main
               |
                --20.00%--main

    30.00%             1            30  one      names          [.] delta
            |""".replace("'cpu-clock'", re.search("'.*'", done.stdout)[0]).splitlines()


def test_fractal_shares_are_of_the_parent_and_show_what_was_pruned(report):
    assert body(report("small.data", "-S", "main", "-g", "fractal,25"))[3:] == [
        "               |",
        "               |--80.00%--alpha",
        "               |          |",
        "               |          |--62.50%--beta",
        "               |          |",
        "               |           --37.50%--delta",
        "                --20.00%--[...]"]


def test_fields_widths_limits_and_depth(report):
    flat = ["small.data", "-g", "none"]
    assert body(report(*flat, "-F", "sample,sym", "-t", ";")) == [" 2;[.] beta", " 1;[.] delta"]
    assert body(report(*flat, "--no-children", "-s", "sym,comm", "-w", "7,6,2")) == [
        "   70.00%  [.] be  on", "   30.00%  [.] de  on"]
    assert [line.split()[-1] for line in body(report(*flat, "--percent-limit", "75"))] == [
        "main", "alpha"]
    rows = rows_of(report("small.data", "--json", "--max-stack", "2"))
    assert {row["symbol"]: row["children"] for row in rows}["main"] == 20
    assert body(report("small.data", "--no-children", "-G", "-g", "folded"))[1] == (
        "50.00% main;alpha;beta")


@pytest.mark.parametrize("flags, takes, in_total", [
    (["--comms", "two"], lambda sample: sample.comm == "two", True),
    (["--pid", "4000001"], lambda sample: sample.tid != 4000003, True),
    (["--tid", "4000002,4000003"], lambda sample: sample.tid != 4000001, True),
    (["-S", "beta,omega"], lambda sample: sample.stack[-1] in ("beta", "omega"), True),
    (["--dsos", "names"], lambda sample: True, True),
    (["--comms", "one", "--percentage", "relative"], lambda sample: sample.comm == "one", False),
    (["-C", "0,2"], lambda sample: sample.cpu != 1, False),
    (["--time", "1.25,1.5"], lambda sample: 1.25 <= sample.time / SECOND <= 1.5, False),
    (["--time", "50%/2"], lambda sample: sample.time >= 1.5 * SECOND, False),
])
def test_filters(report, flags, takes, in_total):
    event = json.loads(report("random.data", "--json", "--no-children", "-s", "sym",
                              *flags).stdout)["events"][0]
    expected = sums(filter(takes, SAMPLES), lambda sample: sample.stack[-1])
    assert {row["symbol"]: row["period"] for row in event["rows"]} == expected
    assert event["period"] == (TOTAL if in_total else sum(expected.values()))


@pytest.mark.parametrize("flags, complaint", [
    (["-s", "colour"], "no key 'colour'"), (["-s", "symbol_from"], "-b"), (["-b"], "no branches"),
    (["-g", "round"], "'round'"), (["--time", "2,1"], "--time"), (["--pid", "x"], "--pid"),
    (["-w", "a"], "-w"), (["--percent-limit", "101"], "101"), (["--time-quantum", "1"], "100ms"),
])
def test_a_bad_option_is_named(report, flags, complaint):
    assert complaint in report("small.data", *flags, status=2).stderr


@pytest.mark.parametrize("misc, lost", [(0, 9), (1 << 15, 0)])
def test_samples_that_a_filter_dropped_are_not_lost(program, report, misc, lost):
    path = program.box.path / program.write("filtered.data", SMALL)
    path.write_bytes(path.read_bytes() + struct.pack("<IHHQ", 13, misc, 16, 9))
    assert f"# Total Lost Samples: {lost}\n" in report(path).stdout


def test_events_are_apart_unless_grouped(program, report):
    file = program.write("two.data", [*SMALL, Sample(("omega",), 7, event="page-faults")], lost=4)
    done = report(file, "-g", "none", "--no-children", "-s", "sym")
    assert done.stdout.count("# Samples:") == 2 and "# Total Lost Samples: 4" in done.stdout
    assert "4 samples (50.0%) were lost" in done.stderr
    assert body(report(file, "-g", "none", "--no-children", "-s", "sym", "--group")) == [
        "    70.00%   0.00%  [.] beta", "    30.00%   0.00%  [.] delta",
        "     0.00% 100.00%  [.] omega"]


def test_branches_count_one_each(program, report):
    taken, missed = ("alpha", "beta", 2), ("alpha", "delta", 1)
    file = program.write("branches.data", [Sample(("main",), 9, branches=(taken, taken, missed))])
    assert body(report(file, "-n", "-t", ",", "-s", "symbol_from,symbol_to,mispredict")) == [
        " 66.67%,2,[.] alpha,[.] beta,N", " 33.33%,1,[.] alpha,[.] delta,Y"]
    assert rows_of(report(file, "--json", "--no-branch-stack"))[0]["symbol"] == "main"


def test_unnamed_addresses_cannot_be_mistaken_and_are_mentioned(program, report):
    file = program.write("gaps.data", [Sample((0x5000,), 2), Sample((0x10080000,)), *SMALL])
    done = report(file, "--json", "--no-children")
    assert [(row["symbol"], row["kind"]) for row in rows_of(done) if "reason" in row] == [
        ("0x0000000000005000", "unnamed"), ("names+0x80000", "unnamed")]
    assert re.fullmatch(r"locus: 40\.0% .*`locus explain -i gaps.data`.*\n", done.stderr)
    assert report(file, "-q").stderr == report("small.data").stderr == ""


@pytest.mark.parametrize("keys", ["", ",", "+"])
def test_an_empty_list_of_sort_keys_is_refused(program, keys):
    file = program.write("keys.data", SMALL)
    done = program.box.locus("report", "--stdio", "-i", file, "--sort", keys, status=2)
    assert "--sort names no key" in done.stderr


def test_names_stay_text(program, report):
    file = program.write("names.data", [Sample((HOSTILE,), 2), Sample((WIDE,))])
    flags = ["--no-children", "-g", "none", "-s", "sym,comm"]
    assert body(report(file, *flags)) == ["    66.67%  [.] evil\\x1b[2J|name  one",
                                          "    33.33%  [.] 計算する          one"]
    assert body(report(file, *flags, "-t", "|"))[0] == " 66.67%|[.] evil\\x1b[2J.name|one"
    assert [row["symbol"] for row in rows_of(report(file, "--json"))] == [HOSTILE, WIDE]


def test_recordings_merge_by_build_id(program, report):
    copy = program.path.with_name("elsewhere")
    shutil.copy(program.path, copy)
    other = program.write("other.data", SMALL, base=0x7000000, path=copy)
    rows = rows_of(report("small.data", "-i", other, "--json", "--no-children"))
    assert [(row["dso"], row["symbol"], row["period"]) for row in rows] == [
        ("names", "beta", 140), ("names", "delta", 60)]


@pytest.fixture(scope="module")
def work(module_box):
    need_perf_events()
    module_box.cc("report_work.c", "work", "-O0", "-pthread")
    module_box.locus("record", "-e", "cpu-clock:u", "--call-graph", "fp", "-o", "work.data",
                     "./work", "200")
    return module_box


@pytest.mark.parametrize("flags", [["-g", "graph,10"], ["--no-children", "-g", "graph,10,count"],
                                   ["--no-children", "-g", "none", "-n", "-s", "pid,dso,sym"]])
def test_it_agrees_with_perf(work, flags):
    need("perf")
    flags = ["report", "-i", "work.data", "--stdio", "--percent-limit", "10", *flags]

    def rows(done):
        text = re.sub(" +", " ", "\n".join(body(done)))
        # The two name an address without a symbol differently.
        text = re.sub(r"\[unnamed@\w+\]|([\w.]+\+)?0x\w+|\b0{16}\b", "?", text)
        return sorted(row.strip() for row in re.split(r"^(?= [\d.]+% )", text, flags=re.M))

    ours = rows(work.locus(*flags))
    assert ours == rows(work.run("perf", *flags)) and any("leaf" in row for row in ours)


def test_inlined_frames_and_lines_of_a_frame_pointer_stack(work):
    def rows(*flags):
        return rows_of(work.locus("report", "-i", "work.data", "--json", *flags))

    assert "folded_in" not in [row["symbol"] for row in rows("-s", "sym")]
    inlined, = [row for row in rows("-s", "sym", "--inline") if row["symbol"] == "folded_in"]
    assert inlined["kind"] == "inlined" and inlined["children"] > 70
    lines = (PROGRAMS / "report_work.c").read_text().splitlines()
    hot = next(number for number, line in enumerate(lines, 1) if "the hot line" in line)
    assert rows("-s", "srcline", "--no-children")[0]["srcline"] in (
        f"report_work.c:{hot}", f"report_work.c:{hot - 1}")


def test_a_cut_stack_is_marked_and_is_no_row(work):
    work.locus("record", "-e", "cpu-clock:u", "--call-graph", "dwarf,512", "-F", "1000", "-o",
               "cut.data", "./work", "100")
    lines = body(work.locus("report", "-i", "cut.data", "-g", "folded,5,caller"))
    assert any(re.match(r"[\d.]+% \[cut: too few stack bytes\];descend;.*leaf", line)
               for line in lines)
    assert not any("[cut" in line for line in lines if line[0] == " ")


def test_blocked_time_stands_beside_cpu_time(work):
    need_root("off-CPU time is recorded with BPF")
    work.locus("record", "--off-cpu", "-g", "-o", "off.data", "sh", "-c", "./work 30; sleep 0.1")
    text = work.locus("report", "-i", "off.data", "--no-children", "-s", "comm").stdout
    text = text.split("# Samples")[1]
    shares = [max(float(cpu), float(blocked))
              for cpu, blocked in re.findall(r"^ +([\d.]+)% +([\d.]+)% ", text, re.M)]
    assert len(shares) > 2 and shares == sorted(shares, reverse=True)
    assert "offcpu-time:\n" in text
    assert re.search(r"^# +Overhead +Time +Command *\n#( +\S+ +offcpu-time){2} *$", text, re.M)
    alone = work.locus("report", "-i", "off.data", "-e", "offcpu-time", "-q", "-g", "none",
                       "--no-children", "-s", "comm").stdout
    assert re.search(r"% +([1-9]\d\d ms|[\d.]+ s)  sleep", alone)
