"""What a profile makes of doubtful input: broken chains, lost records, overloads, hybrid CPUs."""
import json
import struct

import pytest

from chosen_addresses import HEADER_ATTR, SAMPLE, USER, record
from conftest import need, need_perf_events
from made_up import CONTEXT_USER, LOST, MMAP, Program, Sample

BASE, PID = 0x10000000, 4000001
LOST_SAMPLES, EVENT_UPDATE, MMAP_DATA = 13, 78, 1 << 13
IDENTIFIER_IP_TID_CHAIN, SAMPLE_ID_ALL = 0x10023, 1 << 18
HARDWARE, SOFTWARE, DUMMY = 0, 1, 9


@pytest.fixture(scope="module")
def program(module_box):
    return Program(module_box)


def folded(box, name, *flags):
    lines = box.locus("export", "--format", "folded", "-i", name, *flags).stdout.splitlines()
    return {line.rsplit(" ", 1)[0].split(";", 1)[1]: int(line.split()[-1]) for line in lines}


class Recording:
    """Event N has the id N + 1."""

    def __init__(self, program, *events):
        self.program = program
        self.parts = [b"PERFILE2", struct.pack("<Q", 16)]
        for number, (kind, config, name) in enumerate(events, 1):
            attr = struct.pack("<IIQQQQQ", kind, 128, config, 1, IDENTIFIER_IP_TID_CHAIN, 0,
                               SAMPLE_ID_ALL).ljust(128, b"\0")
            self.parts.append(record(HEADER_ATTR, 0, attr + struct.pack("<Q", number)))
            self.parts.append(record(EVENT_UPDATE, 0, struct.pack("<QQ", 2, number) + name + b"\0"))
        self.map(BASE, bytes(program.path))

    def side(self, kind, body, event=0, misc=USER):
        self.parts.append(record(kind, misc, body + bytes(-len(body) % 8)
                                 + struct.pack("<IIQ", PID, PID, event + 1)))

    def map(self, start, path, misc=USER):
        self.side(MMAP, struct.pack("<IIQQQ", PID, PID, start, 1 << 20, 0) + path + b"\0", 0, misc)

    def sample(self, *frames, event=0):
        chain = [BASE + self.program.offsets[frame] + 4 if isinstance(frame, str) else frame
                 for frame in reversed(frames)]
        self.parts.append(record(SAMPLE, USER, struct.pack(
            f"<QQIIQQ{len(chain)}Q", event + 1, chain[0], PID, PID, len(chain) + 1, CONTEXT_USER,
            *chain)))

    def write(self, name):
        (self.program.box.path / name).write_bytes(b"".join(self.parts))
        return name


@pytest.mark.parametrize("inlines", ["--inline", "--no-inline"])
def test_a_chain_ends_at_its_first_caller_outside_code(program, inlines):
    made = Recording(program, (SOFTWARE, 0, b"cpu-clock"))
    made.map(0x20000000, b"[heap]", USER | MMAP_DATA)
    made.sample("main", 0x5f43505247006f6d, "alpha", "beta")
    made.sample("main", 0x20000040, "delta")
    made.sample("main", "omega")
    name = made.write("stray.data")
    assert folded(program.box, name, inlines) == {
        "[cut: no frame pointer];alpha;beta": 1, "[cut: no frame pointer];delta": 1,
        "main;omega": 1}
    script = program.box.locus("script", "-i", name).stdout
    assert "5f43505247006f6d" in script and "cut" not in script


def test_a_chain_at_the_kernels_limit_is_marked(program):
    program.write("deep.data", [Sample(("alpha",) * 127), Sample(("beta",) * 126)])
    roots = {stack.split(";")[0] for stack in folded(program.box, "deep.data")}
    assert roots == {"[cut: kernel depth limit]", "beta"}
    assert "50.0% of the call stacks were cut short" in program.box.locus(
        "report", "-i", "deep.data", "-g", "none").stderr


@pytest.mark.parametrize("flags, mode, is_said", [
    ("-O1 -fomit-frame-pointer", "fp", True), ("-O0 -fno-omit-frame-pointer", "fp", False),
    ("-O1 -fomit-frame-pointer", "dwarf", False)])
def test_missing_frame_pointers_are_mentioned(box, flags, mode, is_said):
    need_perf_events()
    box.cc("layers.c", "layers", *flags.split())
    box.sh(f"$LOCUS record -o perf.data -e cpu-clock:u -F 999 --call-graph {mode} ./layers")
    assert ("callers are missing: hot code in layers" in box.locus("report").stderr) == is_said


@pytest.mark.parametrize("in_rings, by_events, samples, side_band", [
    ({0: 5, 1: 70}, {}, 5, 70), ({0: 75}, {0: 5, 1: 70}, 5, 70), ({1: 75}, {0: 5, 1: 70}, 5, 70),
    ({0: 9}, {0: 9}, 9, 0)])
def test_lost_mappings_are_not_lost_samples(program, in_rings, by_events, samples, side_band):
    made = Recording(program, (SOFTWARE, 0, b"cpu-clock"), (SOFTWARE, DUMMY, b"dummy"))
    made.sample("main")
    for event, count in in_rings.items():
        made.side(LOST, struct.pack("<QQ", event + 1, count), event)
    for event, count in by_events.items():
        made.side(LOST_SAMPLES, struct.pack("<Q", count), event)
    done = program.box.locus("report", "--json", "-i", made.write("lost.data"))
    assert json.loads(done.stdout)["lost_samples"] == samples
    assert (f"{side_band} records of mappings" in done.stderr) == bool(side_band)


@pytest.mark.parametrize("core, atom", [
    ((HARDWARE, 4 << 32, b"cpu_core/cycles/u"), (HARDWARE, 8 << 32, b"cpu_atom/cycles/u")),
    ((4, 0x3c, b"cpu_core/cycles/u"), (8, 0x13c, b"cpu_atom/cycles/u"))])
def test_an_events_copies_on_a_hybrid_cpu_are_one(program, core, atom):
    made = Recording(program, atom, (HARDWARE, 4 << 32 | 1, b"cpu_core/instructions/u"), core)
    for event, function in enumerate(["alpha", "omega", "beta"]):
        made.sample(function, event=event)
    name = made.write("hybrid.data")
    assert folded(program.box, name, "-e", "cycles:u") == {"alpha": 1, "beta": 1}
    assert len(json.loads(program.box.locus("report", "--json", "-i", name).stdout)["events"]) == 3


def test_overloads_stay_apart(box):
    need_perf_events()
    need("g++")
    (box.path / "a.cc").write_text("""
        #include <ctime>
        volatile long sink;
        void work(int) { for (int i = 0; i < 100000; i++) sink = i; }
        void work(long) { for (int i = 0; i < 100000; i++) sink = -i; }
        void alone(int n) { work(n); work(1L); }
        int main() { while (clock() < CLOCKS_PER_SEC / 8) alone(1); }""")
    box.sh("g++ a.cc -o a; $LOCUS record -o perf.data -e cpu-clock:u --call-graph dwarf -F 999 ./a")
    ends = {stack.split("main;")[-1] for stack in folded(box, "perf.data")}
    assert {"alone;work(int)", "alone;work(long)"} <= ends


def test_an_ambiguous_name_is_marked_everywhere(program, tmp_path):
    made = Recording(program, (SOFTWARE, 0, b"cpu-clock"))
    made.map(0x30000000, b"//anon")
    made.sample("main", 0x30000010)
    made.sample("main", 0x30000110)
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_text(
        "30000000 100 old\n30000000 100 new\n30000100 100 sure\n")
    flags = ["-i", made.write("jit.data"), "--symfs", tmp_path]
    for command in (["report"], ["report", "--json"], ["export", "--format", "folded"],
                    ["export", "--format", "speedscope", "-o", "-"]):
        text = program.box.locus(*command, *flags).stdout
        assert "new (ambiguous)" in text and "sure" in text and "sure (" not in text


def test_a_list_in_a_file_may_have_blanks_around_its_names(program):
    program.write("two.data", [Sample(("alpha",)), Sample(("beta",)), Sample(("delta",))])
    (program.box.path / "names.txt").write_text("\ufeffalpha \r\n \n\tbeta\t\n", encoding="utf-8")
    done = program.box.locus("report", "--json", "-i", "two.data", "-S", "file://names.txt")
    assert [row["symbol"] for row in json.loads(done.stdout)["events"][0]["rows"]] == [
        "alpha", "beta"]
