"""`record --heap`: the bytes that each site allocates, keeps and has at the peak."""
import ctypes.util
import gzip
import os
import pathlib
import platform
import re
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

from conftest import LOCUS, Sandbox, need, need_perf_events, need_root

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"),
                                reason="the heap is sampled only on x86-64 and aarch64")
LIBRARY = pathlib.Path(LOCUS).parent / "src/preload/liblocus-heap.so"
MB = 1000000
ALLOCATORS = [None, "jemalloc", "tcmalloc_minimal", "mimalloc"]
FUNCTIONS = {"by_malloc": MB, "by_calloc": 2 * MB, "by_realloc": 3 * MB, "by_reallocarray": 4 * MB,
             "by_aligned_alloc": 5 * MB, "by_memalign": 6 * MB, "by_valloc": 7 * MB,
             "by_posix_memalign": 8 * MB, "by_mremap": 1 << 24, "by_partial_munmap": 4 << 20}
OPERATORS = {"new_object": MB, "new_array": 3 * MB, "new_aligned": 2048000}


@pytest.fixture(scope="module")
def program(module_box):
    need_perf_events()
    return module_box.cc("heap_sites.c", "sites", "-pthread", "-fno-builtin", "-fno-ipa-icf",
                         "-fno-optimize-sibling-calls")


def record(box, *command, heap="--heap=4K", allocator=None):
    if allocator:
        library = ctypes.util.find_library(allocator) or pytest.skip(f"{allocator} is missing")
        command = ("sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{library}" exec "$@"', "sh", *command)
    return box.locus("record", heap, "-F", 99, "-o", "perf.data", "--", *command)


def stacks(box, event, *options):
    text = box.locus("export", "--format", "folded", "-e", f"heap-{event}", *options).stdout
    return [(line.rpartition(" ")[0].split(";"), int(line.rpartition(" ")[2]))
            for line in text.splitlines()]


def sites(box, event, *options):
    """The bytes by the function that allocates, without the program's inlined helper."""
    totals = {}
    for frames, size in stacks(box, event, *options):
        site = frames[-2 if frames[-1].startswith("map") else -1]
        totals[site] = totals.get(site, 0) + size
    return totals


def large(totals):
    return {site: size for site, size in totals.items() if size >= MB}


def check_totals(box):
    near = lambda size: pytest.approx(size, rel=0.2)  # noqa: E731
    assert large(sites(box, "allocated")) == {"leak": near(20 * MB), "churn": near(100 * MB),
                                              "spike": 50 * MB}
    assert large(sites(box, "live")) == {"leak": near(20 * MB)}
    assert large(sites(box, "peak")) == {"leak": near(20 * MB), "spike": 50 * MB}


def test_bytes_and_counts_are_right_and_stacks_whole(box, program):
    assert "cannot" not in record(box, program, "totals", heap="--heap=32K").stderr
    check_totals(box)
    assert all("main" in frames for frames, size in stacks(box, "allocated") if size > MB)
    text = box.locus("report", "--stdio", "-n", "--no-children", "-g", "none", "-s", "sym",
                     "-e", "heap-allocated").stdout
    assert "standard error" in text
    assert int(re.search(r" (\d+) +\[\.\] churn", text)[1]) == pytest.approx(1000000, rel=0.2)


def test_pprof_has_the_names_of_go(box, program):
    record(box, program, "functions")
    done = box.locus("export", "--format", "pprof", "-o", "heap.pb.gz", status=None)
    if "protobuf" in done.stderr:
        pytest.skip("locus was built without protobuf")
    strings = gzip.decompress((box.path / "heap.pb.gz").read_bytes())
    for name in b"alloc_space", b"alloc_objects", b"inuse_space", b"inuse_objects", b"bytes":
        assert name in strings


# It runs until the recorder has read the names of its functions.
HOARDER = """
import time
def hoard(): return bytes(5000000)
def outer(): return hoard()
kept = outer()
end = time.monotonic() + 30
while b"outer\\0" not in open("perf.data", "rb").read(4000000) and time.monotonic() < end:
    time.sleep(0.05)
"""


def test_python_frames_are_in_the_stacks(box):
    need("/usr/bin/python3")
    if platform.machine() != "x86_64":
        pytest.skip("Python frames are read only on x86-64")
    need_perf_events()
    record(box, "/usr/bin/python3", "-c", HOARDER)
    (frames,) = [frames for frames, size in stacks(box, "allocated") if 0 < size - 5 * MB < 100]
    assert [name for name in frames if name in ("outer", "hoard")] == ["outer", "hoard"]


def test_an_ordinary_user_may_record(program):
    need_root("it changes to another user")
    need("setpriv")
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("ordinary users may not open perf events")
    with tempfile.TemporaryDirectory() as path:
        os.makedirs(f"{path}/src/preload")
        shutil.copy(LIBRARY, f"{path}/src/preload")
        shutil.copy(LOCUS, path), shutil.copy(program, path)
        os.chmod(path, 0o777)
        box = Sandbox(path)
        box.sh("setpriv --reuid 65534 --regid 65534 --clear-groups "
               "./locus record --heap=32K -o perf.data ./sites totals && chown 0 perf.data")
        check_totals(box)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_function_is_counted_once(box, program, allocator):
    record(box, program, "functions", allocator=allocator)
    assert large(sites(box, "live")) == FUNCTIONS
    assert sites(box, "allocated")["by_failed_realloc"] == 9 * MB


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_form_of_new_is_counted_once(box, allocator):
    need_perf_events()
    # mimalloc's new aborts rather than throws, unless it was built as C++.
    box.env.update({} if allocator == "mimalloc" else {"FAIL_ONCE": "1"})
    record(box, box.cc("heap_operators.cc", "operators", compiler="g++"), allocator=allocator)
    assert large(sites(box, "live")) == OPERATORS
    assert sites(box, "allocated")["new_and_delete"] == MB + 2 * 2048000


def test_a_c_program_may_load_a_cplusplus_plug_in(box, program):
    plug_in = box.cc("heap_operators.cc", "plug-in.so", "-shared", "-fPIC", compiler="g++")
    record(box, program, "load", plug_in)
    assert large(sites(box, "live")) == OPERATORS


def test_rust_is_named_past_its_allocator(box):
    need("rustc")
    need_perf_events()
    (box.path / "a.rs").write_text("""#[inline(never)] fn grow() -> Vec<u8> { vec![1; 5000000] }
        fn main() { std::mem::forget(std::hint::black_box(grow())); }""")
    box.run("rustc", "-O", "a.rs", env=os.environ)
    record(box, "./a")
    assert [size for frames, size in stacks(box, "live") if "a::grow" in frames] == [5 * MB]


def test_threads_fibers_fork_and_exec(box, program):
    record(box, program, "family")
    assert large(sites(box, "live")) == {"in_thread": 30 * MB, "in_fiber": 4 * MB,
                                         "in_child": 2 * MB, **FUNCTIONS}
    assert sites(box, "allocated")["before_exec"] == 3 * MB
    assert "in_child" not in sites(box, "peak")


def test_live_bytes_are_those_at_the_end_of_the_chosen_time(box, program):
    start, end = record(box, program, "phases").stdout.split()
    assert large(sites(box, "live")) == {"second_phase": 20 * MB}
    for event in "live", "peak":
        assert large(sites(box, event, "--time", f"{start},{end}")) == {"first_phase": 10 * MB}


def test_a_hot_site_is_thinned_without_bias(box, program):
    summary = record(box, program, "large", heap="--heap").stderr
    assert sites(box, "allocated")["churn_large"] == pytest.approx(50000 * MB, rel=0.35)
    text = box.locus("report", "--stdio", "-e", "heap-allocated").stdout
    # Without thinning it would be 154 MiB.
    size, unit = re.search(r"standard error of ([\d.]+) (\w+)", text).groups()
    assert unit == "GiB" or float(size) > 200
    assert int(re.search(r"\((\d+) samples", summary)[1]) < 30000
    assert sites(box, "live")["leak"] == pytest.approx(20 * MB, rel=0.7)


def test_no_address_changes(box, program):
    assert record(box, program, "addresses").stdout == box.run(program, "addresses").stdout


def test_perf_reads_the_samples(box, program):
    need("perf")
    record(box, program, "functions")
    assert "by_calloc" in box.run("perf", "report", "--stdio").stdout
    assert re.search(r" 2000000 +heap-allocated", box.run("perf", "script").stdout)


def test_a_program_outlives_its_recorder_and_the_file_stays_useful(box, program):
    recorder = box.start(LOCUS, "record", "--heap=1K", "-F", 99, "-o", "perf.data", program,
                         "serve", stdout=subprocess.PIPE)
    try:
        while "leak" not in box.locus("export", "--format", "folded", "-e", "heap-live",
                                      status=None).stdout:
            assert recorder.stdout.readline()
        recorder.kill()
        recorder.wait()
        for _ in range(5):
            assert recorder.stdout.readline() == b"served\n"
    finally:
        (box.path / "stop").touch()
        recorder.stdout.read()
    assert sites(box, "live")["leak"] > 100 * sites(box, "live").get("churn", 0)


def test_a_process_with_the_library_can_be_attached_to_twice(box, program):
    server = box.start(program, "serve", stdout=subprocess.PIPE,
                       env=dict(box.env, LD_PRELOAD=str(LIBRARY)))
    try:
        server.stdout.readline()
        for name in "first.data", "second.data":
            recorder = box.start(LOCUS, "record", "--heap", "-F", 99, "-o", name, "-p", server.pid)
            deadline = time.monotonic() + 60
            while ";leak" not in box.locus("export", "--format", "folded", "-e", "heap-live",
                                           "-i", name, status=None).stdout:
                assert server.stdout.readline() and time.monotonic() < deadline
            recorder.send_signal(signal.SIGINT)
            recorder.wait()
    finally:
        (box.path / "stop").touch()
        server.communicate()


def test_another_process_is_refused_with_advice(box):
    need_perf_events()
    text = box.locus("record", "--heap", "-p", os.getpid(), status=None).stderr
    assert "was not started with the heap library" in text and f"LD_PRELOAD={LIBRARY}" in text
    assert not (box.path / "perf.data").exists()


OWN_MALLOC = """void *__libc_malloc(unsigned long);
void *malloc(unsigned long size) { return __libc_malloc(size); }"""


@pytest.mark.parametrize("build, command, why", [
    ("gcc -static a.c", "./a.out", "is linked statically"),
    ("gcc a.c own.c", "./a.out", "has its own malloc built in"),
    ("musl-gcc a.c", "./a.out", "uses musl"),
    ("gcc a.c", "env -i ./a.out", "did not load the heap library"),
])
def test_what_cannot_be_seen_still_runs_and_is_explained(box, build, command, why):
    need(build.split()[0])
    need_perf_events()
    (box.path / "a.c").write_text("int main(void) { return 0; }")
    (box.path / "own.c").write_text(OWN_MALLOC)
    box.sh(build)
    assert f"a.out, which {why}" in record(box, *command.split()).stderr


@pytest.mark.parametrize("size", ["0", "12x", "2000G", "-1"])
def test_a_bad_interval_is_refused(box, size):
    assert "--heap takes" in box.locus("record", f"--heap={size}", "true", status=None).stderr
