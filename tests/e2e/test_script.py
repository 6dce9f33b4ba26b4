"""locus script: its fields and flags, and its agreement with perf."""
import re
import subprocess

import perfdata
import pytest
from conftest import LOCUS, PROGRAMS, need, need_perf_events

BUILDER = perfdata.Builder()
RECORDINGS = {
    "flat": "-e cpu-clock:u",
    "stacks": "-e cpu-clock:u --call-graph fp",
    "dwarf": "-e cpu-clock:u -F 200 --call-graph dwarf",
    "faults": "-e page-faults:u -c 1 -d",
    "group": "-e '{cpu-clock,page-faults}:Su' --sample-cpu",
}


@pytest.fixture(scope="module")
def recorded(module_box):
    need_perf_events()
    module_box.cc("layers.c", "layers", "-O0", "-fno-omit-frame-pointer")
    for name, flags in RECORDINGS.items():
        module_box.sh(f"$LOCUS record -o {name}.data {flags} ./layers")
    return module_box


@pytest.fixture
def made(box):
    (box.path / "perf.data").write_bytes(BUILDER.file(BUILDER.records()))
    return box


def line_of(comment):
    lines = (PROGRAMS / "layers.c").read_text().splitlines()
    return f"layers.c:{1 + next(i for i, line in enumerate(lines) if comment in line)}"


def stacks_in(text):
    return [[line.split(None, 1)[1] for line in stack.splitlines() if line.startswith("\t")]
            for stack in text.split("\n\n")]


def comparable(text):
    """What all versions of perf agree on: not widths, frames' addresses or names in libc."""
    # Some let _init reach over the PLT.
    text = re.sub(r"(_init|\.plt|\w+@plt)\+0x\w+", "stub", text)
    text = re.sub(r"^\t *\w+ ", "\t", text, flags=re.M)
    text = re.sub(r"\S+ (?=\((?![^)]*/layers\)))", "", text)
    return [line.split() for line in text.splitlines()]


@pytest.mark.parametrize("recorder", ["locus", "perf"])
@pytest.mark.parametrize("name, flags", [
    ("flat", ""), ("flat", "--ns -F +pid,+misc,-period"), ("stacks", ""), ("stacks", "-G"),
    ("stacks", "--max-stack 2"), ("group", ""), ("faults", "-F tid,addr,ip"),
    ("flat", "--show-mmap-events --show-task-events -F comm,time"),
    ("flat", "-S inner --reltime -F time,ip,sym"),
])
def test_the_text_is_perfs(recorded, recorder, name, flags):
    need("perf")
    path = f"{name}.data" if recorder == "locus" else f"perf-{name}.data"
    if not (recorded.path / path).exists():
        recorded.sh(f"perf record -N --no-bpf-event -o {path} {RECORDINGS[name]} ./layers")
    theirs = recorded.sh(f"perf script -i {path} {flags}").stdout
    ours = recorded.sh(f"$LOCUS script -i {path} {flags}").stdout
    assert len(ours) > 100 and comparable(ours) == comparable(theirs)


@pytest.mark.parametrize("name, flags, expanded", [
    ("stacks", [], False), ("stacks", ["--inline"], True),
    ("dwarf", [], True), ("dwarf", ["--no-inline"], False)])
def test_inlined_frames(recorded, name, flags, expanded):
    text = recorded.locus("script", "-i", f"{name}.data", "-F", "ip,sym", *flags).stdout
    expected = ["inner", *["middle (inlined)"] * expanded, "outer", "main"]
    assert expected in [stack[:len(expected)] for stack in stacks_in(text)]


def test_source_lines_of_callers_are_those_of_the_calls(recorded):
    text = recorded.locus("script", "-i", "dwarf.data", "-F", "ip,sym,srcline").stdout
    assert f" inner\n  {line_of('the hot line')}\n" in text
    assert f" middle\n  {line_of('the inlined call')} (inlined)\n" in text
    text = recorded.locus("script", "-i", "flat.data", "-F", "ip,srcline",
                          "--full-source-path").stdout
    assert f"\n  {PROGRAMS}/{line_of('the hot line')}\n" in text


def test_a_stack_that_was_cut_short_ends_with_a_mark(recorded):
    recorded.sh("$LOCUS record -o cut.data -e cpu-clock:u --call-graph dwarf,16 ./layers")
    assert re.search(r"\n\t +0 \[cut:no-bytes\] \(\[unknown\]\)\n\n",
                     recorded.locus("script", "-i", "cut.data").stdout)
    text = recorded.locus("script", "-i", "dwarf.data", "--max-stack", 1, "-S", "inner").stdout
    assert "inner" in text and "[cut" not in text


def test_data_addresses_have_names(recorded):
    text = recorded.locus("script", "-i", "faults.data", "-F", "addr,sym,symoff,dataname").stdout
    assert re.search(r" table\+0x8000 table\[32768\] $", text, re.M)


def test_any_number_of_threads_gives_the_same_text(box):
    (box.path / "perf.data").write_bytes(BUILDER.file(BUILDER.records(5000)))
    texts = {box.locus("script", "--threads", count).stdout for count in (1, 2, 8)}
    assert len(texts) == 1 and texts.pop().count("cpu-clock") == 5000


def test_a_pipe_is_shown_as_it_arrives(box):
    with box.start(LOCUS, "script", "-G", "-F", "ip", stdin=subprocess.PIPE,
                   stdout=subprocess.PIPE) as script:
        script.stdin.write(BUILDER.pipe([*BUILDER.records(), BUILDER.record(perfdata.ROUND)]))
        script.stdin.flush()
        assert script.stdout.readline().split() == [b"400000"]
        script.stdin.close()
        assert len(script.stdout.read().split()) == 3
    assert script.returncode == 0


@pytest.mark.parametrize("flags, expected", [
    ("-F tid,time --deltatime", "4190002     0.000000: \n4190002     0.000001: \n"),
    ("-F sw: -F trace:cpu,trace", "[001] count=-5"),
    ("-F event -F +cpu -F -event", "[003] \n"),
    ("-F ip,dsoff", "\n\t          400000 (/no/such/program+0x1000)\n"),
    ("-F brstackoff,dso", " 0x1800(/no/such/program)/0x1000(/no/such/program)/M/"),
    ("-F addr,data_src,weight", "            5000             142 |OP LOAD|LVL L1 hit|"),
    ("-F cpu -C 1", "[001] \n"),
    ("-F time --time 1.000002,", "    1.000002: \n"),
    ("--header -F tid", "# ========\n# captured on"),
])
def test_fields_and_filters(made, flags, expected):
    assert made.locus("script", *flags.split()).stdout.startswith(expected)


@pytest.mark.parametrize("flags, words", [
    ("-F comm,nonsense", 'no field "nonsense"'), ("-F comm,+pid", "mixes"),
    ("-F odd:comm", "not a kind of event"), ("-F iregs", "record with --intr-regs"),
    ("-F tod", "no time of day"), ("--itrace", "--itrace"), ("flamegraph", "runs no scripts")])
def test_what_cannot_be_shown_is_refused(made, flags, words):
    done = made.locus("script", *flags.split(), status=2)
    assert words in done.stderr and not done.stdout


@pytest.mark.parametrize("print_format, expected", [
    (b'"%s", __print_hex(REC->who, 3)', "61 1b 62\n"),
    (b'"%d%% %.*s|", 1, 1, REC->who', "1% a|\n"),
    (b'"%s", __print_hex(REC->who, 100000000)', "61 1b 62 00"),
    (b'"%s", 1 ? __print_array(REC->who, 100000000, 1) : ""', "97 27 98"),
    (b'"%*d", 2000000000, 7', " 7\n"),
    (b'"%2000000000d", 7', "count=-5"),
    (b'"%d", ' + b"(" * 100000, "count=-5"),
    (b'"%d", ' + b"-" * 100000, "count=-5"),
    (b'"%d", REC->count / nonsense', "format is missing or damaged"),
], ids=range(9))
def test_a_tracepoints_format_cannot_lead_out_of_bounds(box, print_format, expected):
    fields = perfdata.TICK_FORMAT.partition(b"print fmt")[0]
    builder = perfdata.Builder(tick_format=fields + b"print fmt: " + print_format + b"\n")
    (box.path / "perf.data").write_bytes(builder.file(builder.records(0)))
    text = box.locus("script", "-F", "trace").stdout
    # Newer versions of libtraceevent print an array as the kernel does.
    assert expected in text.replace("{0x61,0x1b,0x62", "97 27 98") and len(text) < 200000
