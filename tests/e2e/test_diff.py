"""locus diff, on recordings whose every sample is chosen."""
import json

import pytest

from chosen_addresses import file_offsets, functions_of
from conftest import need, need_perf_events
from made_up import Program, Sample, random_samples


def samples(**counts):
    return [Sample(("main", name), period=10) for name, count in counts.items()
            for _ in range(count)]


@pytest.fixture(scope="module")
def program(module_box):
    program = Program(module_box)
    program.write("perf.data.old", samples(alpha=500, beta=300, delta=200))
    program.write("perf.data", samples(alpha=600, beta=900, delta=410, omega=90), base=0x7000000)
    return program


def rows_of(box, *arguments):
    event, = json.loads(box.locus("diff", "--json", *arguments).stdout)["events"]
    return {row["symbol"]: row["recordings"] for row in event["rows"]}


def test_the_table_is_perfs_with_noise_marked(program):
    assert program.box.locus("diff").stdout == """\
# Event 'cpu-clock:HG'
#
# Baseline  Delta Abs  Shared Object  Symbol
# ........  .........  .............  .........
#
    50.00%    -20.00%  names          [.] alpha
    30.00%    +15.00%  names          [.] beta
               +4.50%  names          [.] omega
    20.00%     +0.50%~ names          [.] delta
#
# perf.data.old: 1000 samples, event count 10000
# perf.data: 2000 samples, event count 20000 (200.00% of the baseline's)
# ~ marks a difference that is within sampling noise.
"""


@pytest.mark.parametrize("options, first, last", [
    ("-c delta", "30.00,+15.00%,names,[.] beta", "50.00,-20.00%,names,[.] alpha"),
    ("-c ratio -p -s sym", "30.00,3000,3.000000,9000,[.] beta", ",,,900,[.] omega"),
    ("-c wdiff:2,1 -b -s sym", "30.00,3000,[.] beta", "50.00,-4000,[.] alpha"),
    ("-o 0 -s sym,comm", "50.00,-20.00%,[.] alpha,one", ",+4.50%,[.] omega,one"),
    ("-S alpha,beta -o0 -s sym", "62.50,-22.50%,[.] alpha", "37.50,+22.50%,[.] beta"),
    ("perf.data.old perf.data.old perf.data -o2 -s sym",
     "50.00,+0.00%~,-20.00%,[.] alpha", "20.00,+0.00%~,+0.50%~,[.] delta"),
])
def test_perfs_options(program, options, first, last):
    lines = program.box.locus("diff", "-q", "-t,", *options.split()).stdout.splitlines()
    assert (lines[0], lines[-1]) == (first, last)


@pytest.mark.parametrize("counts, limit, culprits", [
    (dict(alpha=1000, beta=600, delta=400), "35", ["the", "alpha"]),
    (dict(alpha=1000, beta=600, delta=400), "100.1%", []),
    (dict(alpha=100, beta=300, delta=200), "0", []),
    (dict(alpha=100, beta=500, delta=200, omega=5), "19.9", ["beta"]),
    (dict(alpha=510, beta=310, delta=210, omega=5), "0", []),
], ids=["all slower", "under the limit", "one faster", "hidden by a gain", "noise"])
def test_the_gate_is_on_cost(program, counts, limit, culprits):
    done = program.box.locus("diff", "perf.data.old", program.write("gate.data", samples(**counts)),
                             "--fail-above", limit, status=1 if culprits else 0)
    assert [line.split()[1] for line in done.stderr.splitlines()] == culprits


def test_children_count_a_recursive_caller_once(program):
    recursive = Sample(("main", "beta", "beta", "alpha"))
    program.write("deep.data", [recursive] * 3 + [Sample(("main",))])
    rows = rows_of(program.box, "--children", "perf.data.old", "deep.data")
    assert {name: [side["samples"] for side in row] for name, row in rows.items()} == {
        "main": [1000, 4], "alpha": [500, 3], "beta": [300, 3], "delta": [200, 0]}


def test_an_event_that_one_of_three_lacks_is_not_compared_there(program):
    both = program.write("both.data", samples(alpha=9) + [Sample(("main",), event="page-faults")])
    done = program.box.locus("diff", "--json", "-e", "cpu-clock", both, both, "perf.data")
    assert "no samples" not in done.stderr
    done = program.box.locus("diff", "--json", both, both, "perf.data")
    assert "perf.data has no samples of page-faults" in done.stderr
    row, = json.loads(done.stdout)["events"][1]["rows"]
    assert [side["delta"] for side in row["recordings"][1:]] == [0, None]


def test_stacks_of_different_kinds_get_a_warning(box):
    need_perf_events()
    box.cc("subject.c", "subject", "-pthread")
    for name, flag in ("fp", "--call-graph=fp"), ("g", "-g"), ("dwarf", "--call-graph=dwarf"):
        box.locus("record", flag, "-e", "cpu-clock:u", "-o", name, "./subject", "burn", 20)
    assert "fp has frame-pointer stacks, but g has unwound" in box.locus("diff", "fp", "g").stderr
    assert "stacks" not in box.locus("diff", "g", "dwarf").stderr


def test_a_javascript_function_that_moved_is_the_same_function(program):
    box = program.box
    (box.path / "tmp").mkdir()
    (box.path / "tmp/perf-4000001.map").write_text("900000 100 JS:^parse /app.js:11:5\n")
    program.write("js.data", [Sample((0x900010,))], base=0x900000, path=b"//anon")
    (box.path / "tmp/perf-4000003.map").write_text("900000 100 JS:*parse /app.js:10:3\n")
    program.write("moved.data", [Sample((0x900010,), tid=4000003)], base=0x900000, path=b"//anon")
    assert list(rows_of(box, "--symfs", ".", "js.data", "moved.data")) == ["JS:parse /app.js"]


def test_samplings_of_one_run_are_within_noise(program):
    names = [program.write(f"{seed}.data", random_samples(seed, 3000)) for seed in range(4)]
    program.box.locus("diff", *names, "--fail-above", "0")


@pytest.mark.parametrize("name", ["names", "names-2.0"])
def test_functions_match_across_a_rebuild(program, name):
    need("objcopy")
    box = program.box
    (box.path / "next").mkdir(exist_ok=True)
    rebuilt = Program(box, f"next/{name}")
    box.cc("report_names.c", rebuilt.path, "-falign-functions=256", "-Wl,--build-id")
    functions = functions_of(box, rebuilt.path)
    rebuilt.offsets = dict(zip(functions, file_offsets(box, rebuilt.path, functions.values())))
    assert rebuilt.offsets["beta"] != program.offsets["beta"]
    box.run("objcopy", "--redefine-sym", "beta=beta.isra.0", "--redefine-sym", "omega=beta.cold",
            rebuilt.path)
    rebuilt.write("next.data", samples(alpha=500, beta=250, omega=50, delta=200), base=0x5000000)
    rows = rows_of(box, "perf.data.old", "next.data")
    assert {function: row[1]["delta"] for function, row in rows.items()} == \
        {"alpha": 0, "beta": 0, "delta": 0}


def test_nameless_addresses_are_one_row(program):
    for name, start in ("a.data", 0x666000), ("b.data", 0x777000):
        program.write(name, [Sample((start + i,)) for i in range(50)])
    (name, (_, after)), = rows_of(program.box, "a.data", "b.data").items()
    assert (name, after["samples"], after["within_noise"]) == ("[unnamed]", 50, True)


def test_the_static_graph_is_coloured_by_change(program):
    program.box.locus("diff", "--flame", "diff.svg")
    picture = (program.box.path / "diff.svg").read_text()
    assert "beta (900 samples, 45.00%; +15.00%)" in picture
    assert "delta (410 samples, 20.50%; +0.50%, within sampling noise)" in picture


@pytest.mark.parametrize("other", [[], [Sample(("main",), event="page-faults")]])
def test_nothing_to_compare_is_not_a_pass(program, other):
    done = program.box.locus("diff", "perf.data", program.write("other.data", other),
                             "--fail-above", "1", status=1)
    assert "no event has samples in both" in done.stderr


@pytest.mark.parametrize("command", [
    "flame -o", "export --format folded -o", "export --format pprof -o", "archive -o", "list -o",
    "stat true -o", "diff --flame"])
@pytest.mark.parametrize("copier", ["cat", "gzip", "zstd"])
def test_no_output_overwrites_a_recording(program, command, copier):
    need(copier)
    box = program.box
    box.sh(f"{copier} < perf.data > precious.html")
    before = (box.path / "precious.html").read_bytes()
    words = [word for word in command.split() if word != "true"] + ["precious.html"]
    done = box.locus(*words, *["true"] * ("true" in command), status=2)
    assert "is a recording" in done.stderr and (box.path / "precious.html").read_bytes() == before


@pytest.mark.parametrize("command", ["repair", "inject"])
def test_a_recording_that_is_replaced_by_another_is_kept(program, command):
    box = program.box
    box.sh("cp perf.data.old out.data")
    box.locus(command, "-i", "perf.data", "-o", "out.data")
    box.sh("cmp perf.data.old out.data.old")
    assert "also an input" in box.locus(command, "-i", "out.data.old", "-o", "out.data",
                                        status=2).stderr


def test_both_of_perfs_recordings_have_kernel_names(box):
    need("perf")
    need_perf_events()
    for name in "ab":
        box.sh(f"perf record -N -e cpu-clock -o {name}.data head -c 100M /dev/urandom >/dev/null")
    named = [{name for name, sides in rows_of(box, *files).items() if sides[side]["samples"]}
             for files, side in [(["a.data", "b.data"], 1), (["b.data", "a.data"], 0)]]
    assert named[0] and named[0] == named[1]
