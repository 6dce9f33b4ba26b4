"""Plain `record -g` gives whole stacks, and a file with ordinary call chains."""
import collections
import os
import re

import pytest

from conftest import LOCUS, need, need_perf_events, need_root
from test_stacks import AFTER_SIGNAL, TO_START, stacks

LONGER = "-DBURN_MS=400"


def record(box, *command, flags=()):
    need_perf_events()
    box.locus("record", "-g", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "2000", *flags, "--",
              *command)
    return stacks(box)


def assert_mostly(found, pattern, leaf="spin", least=0.97):
    """What is not as expected must say that it is cut."""
    chains = collections.Counter(" ".join(stack) for stack in found if stack[0].endswith(leaf))
    others = [chain for chain in chains.elements() if not re.fullmatch(pattern, chain)]
    assert chains.total() >= 50, found[:20]
    assert len(others) <= (1 - least) * chains.total(), collections.Counter(others).most_common(3)
    assert all("[cut" in chain for chain in others), others[:3]


@pytest.fixture(scope="module")
def chains(module_box):
    return module_box.cc("chains.c", "chains", "-pthread", "-fomit-frame-pointer", LONGER)


@pytest.mark.parametrize("kind, pattern, least", [
    ("plain", "spin burn plain" + TO_START, 0.97),
    ("large", "spin burn large" + TO_START, 0.97),
    # Until the recorder has touched the pages, a busy machine leaves some stacks cut.
    ("sparse", "spin burn sparse" + TO_START, 0.7),
    ("alternate", AFTER_SIGNAL.replace("interrupted", "alternate") + TO_START, 0.97),
    ("fiber", r"spin burn plain (?!\[cut)\S+", 0.97),
])
def test_stacks_are_whole(box, chains, kind, pattern, least):
    assert_mostly(record(box, chains, kind), pattern, least=least)


def test_the_copy_grows_again_when_stacks_do(box, chains):
    found = record(box, chains, "shallow_then_large")
    assert_mostly(found, "spin burn large shallow_then_large" + TO_START, least=0.7)


def test_frame_pointers_go_on_where_the_copy_ends(box):
    program = box.cc("chains.c", "chains", "-pthread", "-fno-omit-frame-pointer", LONGER)
    assert_mostly(record(box, program, "vast"), r"spin burn( widen){40} vast main (?!\[cut)\S+")


def test_a_register_that_is_no_frame_pointer_is_not_followed(box, chains):
    assert_mostly(record(box, chains, "vast"), r"spin burn( widen){1,27} \[cut:no-bytes\]")


def test_a_copy_of_an_alternate_stack_is_not_called_too_small(box, chains):
    need_perf_events()
    box.locus("record", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "300", "--call-graph",
              "dwarf,32768", chains, "alternate")
    assert_mostly(stacks(box), r"spin burn handler .* \[cut:alternate-stack\]", least=0.8)
    assert "alternate stack" in box.locus("explain", "-i", "perf.data").stdout


@pytest.mark.parametrize("linking", ["-static", "-dynamic"])
@pytest.mark.parametrize("kind, pattern", [
    ("plain", r"spin burn plain main( (?!\[cut)\S+)+"),
    ("threaded", r"spin burn in_thread( (?!\[cut)\S+)+"),
    ("interrupted", r"spin burn handler( \S+){2,5} interrupted main( (?!\[cut)\S+)+"),
])
def test_musl(box, linking, kind, pattern):
    flags = ["-static"] if linking == "-static" else []
    program = box.cc("chains.c", "chains", LONGER, *flags, compiler="musl-gcc")
    assert_mostly(record(box, program, kind), pattern)


def test_rust_keeps_the_callers_of_its_hot_function(box):
    need("rustc")
    (box.path / "hot.rs").write_text("""
        fn black_box(value: u64) { unsafe { std::ptr::read_volatile(&value); } }
        #[inline(never)] fn spin() { for i in 0..100_000u64 { black_box(i); } }
        #[inline(never)] fn heavy() { for _ in 0..9000 { spin(); } black_box(1); }
        fn main() { heavy(); black_box(2); }""")
    box.run("rustc", "-O", "hot.rs", env=os.environ)
    assert_mostly(record(box, "./hot"), "hot::spin hot::heavy hot::main .*" + TO_START)


@pytest.mark.parametrize("linking", ["", "-s -w"])
def test_go(box, linking):
    need("go")
    (box.path / "hot.go").write_text("""package main
        var sink int
        //go:noinline
        func spin() { for i := 0; i < 100000; i++ { sink += i ^ sink } }
        //go:noinline
        func heavy(done chan int) { for i := 0; i < 5000; i++ { spin() }; done <- 1 }
        func main() { done := make(chan int); go heavy(done); <-done }""".replace("        ", ""))
    box.run("go", "build", "-ldflags", linking, "hot.go")
    assert_mostly(record(box, "./hot"), r"main.spin main.heavy( \S+)? runtime.goexit\S*")


def test_an_ordinary_user_within_the_default_locked_memory(box, chains):
    need_root("to become another user")
    need("setpriv")
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) > 2:
        pytest.skip("ordinary users may not open perf events (kernel.perf_event_paranoid)")
    with open(LOCUS, "rb") as tool, open(chains, "rb") as program:
        descriptors = tool.fileno(), program.fileno()
        done = box.sh("ulimit -l 8192; setpriv --reuid 65534 --regid 65534 --clear-groups "
                      "/dev/fd/%d record -g -F 2000 -o - /dev/fd/%d large >perf.data" % descriptors,
                      pass_fds=descriptors)
    assert "locked memory" not in done.stderr
    assert_mostly(stacks(box), "spin burn large" + TO_START, least=0.8)


def test_a_recorder_that_falls_behind_says_what_it_gave_up_and_drains_on(box):
    need_perf_events()
    program = box.cc("chains.c", "chains", "-pthread", "-fno-omit-frame-pointer", "-DBURN_MS=2000")
    # Nothing reads the pipe until the program has ended.
    done = box.sh("$LOCUS record -e cpu-clock:u -F 2000 --call-graph auto,65528 -o -"
                  f" sh -c '{program} vast; touch done'"
                  " | (until [ -e done ]; do sleep 0.05; done; cat) >perf.data")
    assert "stacks go only as far as frame pointers lead" in done.stderr
    assert "dropped" not in done.stderr
    found = stacks(box)
    assert len(found) > 2500
    assert_mostly(found, r"spin burn( widen){40} vast main (?!\[cut)\S+|spin \[cut:no-bytes\]")


def test_the_file_has_plain_chains_and_remembers_that_they_were_unwound(box):
    program = box.cc("inlined.c", "inlined")
    record(box, program)
    kinds = box.locus("report", "--stats", "-i", "perf.data").stdout
    assert "COMPRESSED" not in kinds
    header = box.locus("report", "--header-only", "-i", "perf.data").stdout
    assert "CALLCHAIN" in header and "STACK_USER" not in header
    assert "(inlined)" in box.locus("script", "-i", "perf.data").stdout
    assert "(inlined)" in box.locus("report", "--stdio", "-i", "perf.data").stdout


def test_no_sample_is_lost_inside_bpf_while_there_is_no_python(box):
    need_root("to use BPF maps")
    program = box.cc("bpf_lookups.c", "bpf_lookups")
    if box.run(program, "0", status=None).returncode:
        pytest.skip("this kernel makes no BPF maps")
    box.locus("record", "-g", "-o", "perf.data", "-e", "cpu-clock", "-F", "2000", program, "500")
    assert len(stacks(box)) > 900


def test_a_sample_inside_execve_blames_no_file(box):
    need_root("to sample the kernel")
    box.locus("record", "-g", "-F", "10000", "-o", "perf.data", "sh", "-c",
              "for i in $(seq 300); do /bin/true; done")
    folded = box.locus("export", "--format", "folded", "-i", "perf.data", "-o", "-").stdout
    in_execve = [line for line in folded.splitlines() if "execve" in line]
    assert in_execve and not [line for line in in_execve if "file missing" in line]
