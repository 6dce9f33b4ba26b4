"""Every address gets its right name, or the reason why not."""
import json
import os
import pathlib
import platform
import signal

import pytest
from conftest import LOCUS, need, need_root
from phases import OPTIONS, Subject

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")
NO_NAME = r"\[(unknown|unnamed.*)\]"
FOREIGN_LINE = "300000000000 6 foreign"
PERF = {"tool": "perf", "options": "-N -k mono --no-bpf-event"}


@pytest.fixture(scope="module")
def programs(module_box):
    module_box.cc("names/generator.c", "generator")
    module_box.cc("names/mover.c", "mover", "-no-pie", "-pthread")
    for name in "lib_a", "lib_b":
        module_box.cc("names/spinner.c", f"{name}.so", "-shared", "-fPIC", f"-DNAME={name}")
    for name in "old", "new":
        module_box.cc("names/spinner.c", name, "-no-pie", f"-DNAME=in_{name}")
        module_box.cc("names/spinner.c", f"{name}-no-id", "-Wl,--build-id=none",
                      f"-DNAME=in_{name}")
    return module_box.path


@pytest.fixture
def subject(box, programs):
    made = Subject(box, programs)
    yield made
    made.remove_maps()


@pytest.mark.parametrize("command", [
    "./generator image heap.image",
    "./generator every-kind-of-memory",
    "./generator reuse",
    "./generator rewrite",
    "./generator late last",
    "./generator forks",
    "./generator dump",
    "./generator exec-itself",
    "sh -c 'echo 300000000000 6 before_exec >/tmp/perf-$$.map; exec ./generator exec-itself quiet'",
    "./mover reload",
    "./mover moved",
    "./mover moved-over-another",
    "./mover generated-after-unload",
    "./mover copied mmap",
    "./mover copied mremap",
    "./mover exec-from-thread ./old",
    "./mover exec-after-vfork ./old",
    "./mover exec-from-memfd ./old",
    "sh -c './old; mv new old; ./old'",
    "sh -c './old-no-id; cp new-no-id old-no-id; ./old-no-id'",
    "sh -c 'mv old \"a b (deleted)\"; ./a*'",
])
def test_names_are_right_and_travel_alone(subject, command):
    subject.record(command)
    subject.assert_named()
    subject.remove_maps()
    for file in subject.path.iterdir():
        if file.is_file() and file.name not in ("perf.data", "truth"):
            file.unlink()
    subject.assert_named()


@pytest.mark.parametrize("command", [
    "./generator every-kind-of-memory", "./generator reuse", "./generator dump", "./mover reload",
])
def test_frames_are_the_same_by_function_as_by_address(subject, command):
    subject.record(command, options="-g")
    by_function = subject.box.locus("script", "--no-inline").stdout.splitlines()
    # Source lines need each address on its own, and take a line each.
    by_address = subject.box.locus("script", "--no-inline", "-F", "+srcline").stdout.splitlines()
    assert any("+0x" in line for line in by_function)
    assert by_function == [line for line in by_address if not line.startswith("  ")]


@pytest.mark.parametrize("keys", ["comm,dso,sym", "tid,symoff", "time,sym"])
def test_rows_are_the_same_in_batches_as_one_by_one(subject, keys):
    subject.record("sh -c './generator reuse & ./mover reload; wait'", options="-g -e page-faults")
    report = ("report", "--stdio", "-n", "--no-children", "-g", "none", "--sort", keys)
    in_batches = subject.box.locus(*report).stdout
    assert in_batches.count("%") > 4
    # A filter needs the whole of each sample.
    assert in_batches == subject.box.locus(*report, "--time", "0.000001,").stdout


def test_a_map_is_found_among_many_processes(subject):
    need("perf")
    others = "for i in $(seq 300); do /bin/true; done"
    subject.record(f"sh -c '{others}; exec ./generator image heap.image'", **PERF)
    subject.assert_named()


def test_names_travel_through_a_pipe(subject):
    subject.box.sh("$LOCUS record -q -e cpu-clock:u -F 1999 -o - ./old | cat >perf.data; rm old")
    subject.assert_named()


def test_data_that_was_moved_is_still_placed(subject):
    subject.box.sh("$LOCUS record -q -e page-faults:u -c 1 -d -o perf.data ./mover data-moved")
    answer = json.loads(subject.box.locus("explain", "--json", "0x200000000000").stdout)
    assert (answer["object"], answer["reason"]) == ("[anon]", None)


def test_attaching_to_an_image(subject):
    subject.attach("./generator", "image", "heap.image")
    subject.assert_named()


def test_a_program_upgraded_before_attaching(subject):
    subject.attach("./old", first="mv new old")
    subject.assert_named()


def test_a_container_that_has_gone(subject):
    need_root("to make namespaces")
    if subject.box.run("unshare", "-mpf", "true", status=None).returncode:
        pytest.skip("namespaces cannot be made here")
    subject.record("unshare -mpf --mount-proc ./generator contained lib_a.so")
    subject.assert_named()


def test_a_32_bit_process_and_its_vdso(subject):
    program = "#include <time.h>\nint main(){struct timespec t; while (clock() < 200000)" \
              " for (int i = 0; i < 1000; i++) clock_gettime(1, &t);}"
    built = subject.box.run("gcc", "-m32", "-xc", "-", "-o", "small", input=program, status=None)
    if built.returncode or subject.box.sh("./small", status=None).returncode:
        pytest.skip("32-bit programs cannot be built or run here")
    subject.record("./small")
    report = subject.box.locus("report", "--stdio", "-q", "--dsos", "[vdso]", "-s", "sym").stdout
    assert "__vdso_" in report or "__kernel_vsyscall" in report


def test_a_killed_recorder_leaves_names(subject):
    running = subject.box.start("sh", "-c", "while [ ! -e stop ]; do ./old; done")
    recorder = subject.box.start(LOCUS, "record", *OPTIONS.split(), "-p", running.pid)
    subject.wait_for(lambda: "in_old" in subject.box.locus("script", status=None).stdout)
    recorder.send_signal(signal.SIGKILL)
    recorder.wait()
    (subject.path / "stop").touch()
    running.wait(100)
    assert "in_old" in subject.box.locus("report", "--stdio").stdout


@pytest.mark.parametrize("appends", ["", "own"])
def test_a_map_left_by_an_earlier_process_is_not_used(subject, appends):
    need_root("to choose the pid, in a namespace")
    if subject.box.run("unshare", "-mpf", "true", status=None).returncode:
        pytest.skip("namespaces cannot be made here")
    subject.box.run("unshare", "-m", "sh", "-ec", f"""
        exec 3<generator 4<$LOCUS
        mount -t tmpfs none /tmp; echo {FOREIGN_LINE} >/tmp/perf-1.map
        /proc/self/fd/4 record {OPTIONS} -- unshare -pf /proc/self/fd/3 unannounced {appends}""")
    subject.assert_named()


@pytest.mark.parametrize("tool", [{}, PERF], ids=["locus", "perf"])
@pytest.mark.parametrize("make_map", [
    "echo {line} >{map}; touch -d yesterday {map}",
    "mkfifo {map}",
    "echo {line} >target; ln -s $PWD/target {map}",
    "echo {line} >{map}; chown 12345 {map}",
], ids=["old", "fifo", "link", "another user's"])
def test_a_map_that_is_not_the_process_own_is_not_used(subject, make_map, tool):
    need(*(["perf"] if tool else []))
    if "chown" in make_map:
        need_root("to give a file away")
    if "fifo" in make_map and tool:
        tool = dict(tool, options="-B " + tool["options"])  # or perf itself waits on the FIFO
    # Half made, it would be the process's own, so it gets its name last.
    script = make_map.format(line=FOREIGN_LINE, map="/tmp/perf-$$.new")
    subject.record(f"sh -ec '{script}; mv /tmp/perf-$$.new /tmp/perf-$$.map;"
                   " exec ./generator unannounced'", **tool)
    subject.assert_named()
    assert subject.main_reason()["reason"] == "no-jit-map"


def test_names_written_together_at_exit_are_ambiguous(subject):
    subject.record("./generator late earlier last")
    names = [name for _, _, name in subject.samples()]
    assert names.count("last") > len(names) / 2
    assert subject.main_reason()["reason"] == "ambiguous"


def test_a_reused_address_in_a_recording_by_perf_is_ambiguous(subject):
    need("perf")
    subject.record("./generator reuse", **PERF)
    subject.assert_named(instead="third")
    assert subject.main_reason()["reason"] == "ambiguous"


@pytest.mark.parametrize("command", ["./generator dump", "./generator image heap.image"])
def test_generated_code_in_a_recording_by_perf(subject, command):
    need("perf")
    subject.record(command, **PERF)
    subject.assert_named()


@pytest.mark.parametrize("suffix", ["", "-no-id"])
@pytest.mark.parametrize("replace", ["mv", "cp"])
@pytest.mark.parametrize("when", ["during", "after"])
def test_a_file_rebuilt_around_a_recording_by_perf(subject, suffix, replace, when):
    need("perf")
    old = f"old{suffix}"
    rebuild = f"{replace} new{suffix} {old}"
    subject.box.sh(f"mkdir -p kept{subject.path}; cp {old} kept{subject.path}")
    subject.record(f"sh -c './{old}; {rebuild if when == 'during' else ':'}'", **PERF)
    if when == "after":
        subject.box.sh(rebuild)
    subject.assert_named(instead=NO_NAME)
    assert subject.main_reason()["reason"] == "file-changed"
    # What perf stores of a file that is replaced as it records is the new one's build id.
    if when == "after":
        subject.assert_named("--symfs", "kept")


def test_a_recording_by_perf_that_lost_its_header_has_kernel_names(subject):
    need("perf")
    need_root("to sample the kernel")
    subject.record("head -c 2G /dev/zero >/dev/null", "perf", "-N --no-bpf-event -e cpu-clock:k")
    whole = subject.box.locus("script", "-F", "ip,sym").stdout
    data = (subject.path / "perf.data").read_bytes()
    end = int.from_bytes(data[40:48], "little") + int.from_bytes(data[48:56], "little")
    (subject.path / "perf.data").write_bytes(data[:end])
    assert whole and subject.box.locus("script", "-F", "ip,sym").stdout == whole


def test_a_missing_file_has_a_reason(subject):
    need("perf")
    subject.record("./old", **PERF)
    (subject.path / "old").unlink()
    row = subject.main_reason()
    assert (row["reason"], row["object"]) == ("file-missing", str(subject.path / "old"))
    assert "locus explain" in subject.box.locus("report", "--stdio").stderr


def test_the_fix_for_a_stripped_file_works_on_the_same_recording(subject):
    subject.box.sh("cp old whole; strip old")
    subject.record("./old")
    subject.assert_named(instead=r"\[unnamed@0x[0-9a-f]+\]")
    row = subject.main_reason()
    assert row["reason"] == "stripped"
    place = next(word for word in row["fix"].split() if word.startswith("/usr/lib/debug"))
    debug_file = subject.path / f"root{place.rstrip(';')}"
    debug_file.parent.mkdir(parents=True)
    (subject.path / "whole").rename(debug_file)
    subject.assert_named("--symfs", "root")


def test_a_map_written_after_the_recording_names_a_process_that_lived_on(subject):
    program = "import ctypes, mmap, os\n" \
              "memory = mmap.mmap(-1, 4096, prot=7, flags=mmap.MAP_PRIVATE)\n" \
              "memory.write(bytes.fromhex('48ffcf75fbc3'))\n" \
              "at = ctypes.addressof(ctypes.c_char.from_buffer(memory))\n" \
              "print(f'{at:x}', flush=True)\n" \
              "while not os.path.exists('stop'): ctypes.CFUNCTYPE(None, ctypes.c_long)(at)(10**7)"
    running = subject.box.start("/usr/bin/python3", "-c", program, stdout=-1, text=True)
    address = running.stdout.readline().strip()
    recorder = subject.box.start(LOCUS, "record", *OPTIONS.split(), "-p", running.pid)
    subject.wait_for(lambda: subject.box.locus("script", status=None).stdout.count("\n") > 100)
    recorder.send_signal(signal.SIGINT)
    recorder.wait(100)
    (subject.path / "stop").touch()
    running.communicate(timeout=100)
    assert subject.main_reason()["reason"] == "no-jit-map"
    pathlib.Path(f"/tmp/perf-{running.pid}.map").write_text(f"{address} 6 afterwards\n")
    assert "afterwards" in subject.box.locus("report", "--stdio").stdout


def test_explaining_one_address_shows_the_steps(subject):
    subject.record("./generator reuse")
    lines = subject.box.locus("script", "--ns", "-F", "pid,time,ip,sym").stdout.splitlines()
    for name in "first", "third":
        pid, when, address, _ = [line for line in lines if line.endswith(name)][20].split()
        arguments = ["explain", address, "--pid", pid, "--time", when.rstrip(":")]
        text = subject.box.locus(*arguments).stdout
        assert "mapping " in text and f"Symbol: {name}+0x" in text and "perf map" in text
        assert json.loads(subject.box.locus(*arguments, "--json").stdout)["symbol"] == name
    unmapped = subject.box.locus("explain", "0x10").stdout
    assert "no-mapping" in unmapped and "OBJECT+0x10" in unmapped
    assert "hexadecimal" in subject.box.locus("explain", "perf.data", status=2).stderr
    assert "no sample" in subject.box.locus("explain", "10", "-p", os.getpid(), status=1).stderr
