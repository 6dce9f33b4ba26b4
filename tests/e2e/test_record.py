"""locus record, on a program whose events are known exactly."""
import collections
import contextlib
import os
import pathlib
import platform
import re
import shutil
import signal
import stat
import subprocess
import tempfile
import time

import pytest
from conftest import LOCUS, Sandbox, need, need_perf_events, need_root

PAGES = 8  # the faults that each thread of subject.c takes in touch()
FAULTS = ("-e", "page-faults:u", "-c", "1")


@pytest.fixture(scope="module")
def subject(module_box):
    need_perf_events()
    return module_box.cc("subject.c", "subject", "-pthread", "-no-pie", "-fno-omit-frame-pointer")


def record(box, *arguments, **options):
    return box.locus("record", "-o", "perf.data", *arguments, **options)


def script(box, fields, *arguments):
    lines = box.locus("script", "-i", "perf.data", "-G", "-F", fields, *arguments).stdout
    return [line.split() for line in lines.splitlines()]


def faults_by_thread(box):
    return collections.Counter(row[0] for row in script(box, "tid,ip,sym") if row[2] == "touch")


def samples_in_burn(box):
    return sum(row[1] == "burn" for row in script(box, "ip,sym"))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_burn(box):
    wait_until(lambda: " burn+" in box.locus("script", "-i", "perf.data", status=None).stdout)


@contextlib.contextmanager
def running(box, *command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with box.start(*command, text=True, start_new_session=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def ready(box, *command, **options):
    with running(box, *command, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def read_until(stream, text):
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, seen
        seen += line
    return seen


@contextlib.contextmanager
def attached(box, *arguments):
    """With -v, the events are listed once they are on."""
    with running(box, LOCUS, "record", "-v", "-o", "perf.data", *arguments) as recorder:
        read_until(recorder.stderr, "sample_type")
        yield recorder


def answers(process):
    """Whether `subject forever`, which reads the process's input, is neither ended nor stopped."""
    process.stdin.write("\n")
    process.stdin.flush()
    return process.stdout.readline() == "running\n"


def test_a_command_is_sampled_into_a_private_file(box, subject):
    done = record(box, subject, "burn", 100)
    assert f"({len(script(box, 'ip'))} samples)" in done.stderr
    assert samples_in_burn(box) > 20
    assert stat.S_IMODE((box.path / "perf.data").stat().st_mode) == 0o600


def test_the_exit_status_is_the_commands(box, subject):
    record(box, "sh", "-c", "exit 7", status=7)
    record(box, "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)


def test_the_earlier_file_is_kept_and_survives_mistakes(box, subject):
    (box.path / "perf.data").write_text("earlier")
    (box.path / "broken").write_text("#!/no/such/interpreter\n")
    (box.path / "broken").chmod(0o755)
    for mistake, message in [(["no-such-command"], "command not found"),
                             (["./broken"], "cannot run ./broken"),
                             (["-D", "10", "./broken"], "cannot run ./broken"),
                             (["-e", "no-such-event", "true"], "no-such-event"),
                             (["-F", "99", "-c", "1", "true"], "either"),
                             (["-k", "sundial", "true"], "no clock"),
                             (["-C", "65000", "true"], "not online"),
                             (["--kcore", "true"], "--kcore"),
                             (["-p", "2147483647"], "no process")]:
        done = record(box, *mistake, status=None)
        assert done.returncode and message in done.stderr
        assert (box.path / "perf.data").read_text() == "earlier"
    record(box, "true")
    assert (box.path / "perf.data.old").read_text() == "earlier"


@pytest.mark.parametrize("flags, threads", [([], 3), (["-z"], 3), (["-m", "4"], 3), (["-i"], 1),
                                            (["--per-thread"], 1)])
def test_threads_and_children_are_followed_unless_told_not_to(box, subject, flags, threads):
    record(box, *FAULTS, *flags, subject, "family")
    assert list(faults_by_thread(box).values()) == [PAGES] * threads


def test_attaching_misses_no_threads_born_meanwhile_and_counts_none_twice(box, subject):
    with running(box, subject, "relay", 1500) as target:
        with attached(box, *FAULTS, "-m", "1M", "-p", target.pid) as recorder:
            threads = int(target.communicate("\n")[0].split()[-1])
            assert recorder.wait() == 0
    faults = faults_by_thread(box)
    faults.pop(str(target.pid), None)
    assert list(faults.values()) == [PAGES] * threads


def test_attaching_to_threads_samples_only_them_and_ends_with_them(box, subject):
    with ready(box, subject, "crowd", 3) as target:
        chosen = sorted(set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)})[:2]
        with attached(box, *FAULTS, "-t", ",".join(chosen)) as recorder:
            target.communicate("\n")
            assert recorder.wait() == 0
    assert faults_by_thread(box) == dict.fromkeys(chosen, PAGES)


@pytest.mark.parametrize("ids, flags", [("{} {}\n", []), ("{},{},", ["-a"])])
def test_several_processes_are_sampled_and_nothing_else(box, subject, ids, flags):
    with ready(box, subject, "crowd", 1) as first, ready(box, subject, "crowd", 1) as second:
        with attached(box, *FAULTS, *flags, "-p", ids.format(first.pid, second.pid)) as recorder:
            box.run(subject, "family")
            first.communicate("\n")
            second.communicate("\n")
            assert recorder.wait() == 0
    assert {int(row[0]) for row in script(box, "pid")} == {first.pid, second.pid}


@pytest.mark.parametrize("flags", [[], ["--per-thread"]])
def test_a_process_is_sampled_only_on_the_chosen_cpus(box, subject, flags):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    for cpu, faults in (cpus[0], [PAGES]), (cpus[1], []):
        with ready(box, "taskset", "-c", cpus[0], subject, "crowd", 1) as target:
            with attached(box, *FAULTS, *flags, "-C", cpu, "-p", target.pid) as recorder:
                target.communicate("\n")
                assert recorder.wait() == 0
        assert list(faults_by_thread(box).values())[-1:] == faults


def test_the_end_of_the_target_ends_a_command_that_only_sets_the_duration(box, subject):
    with ready(box, subject, "crowd", 1) as target:
        with attached(box, "-p", target.pid, "sleep", 1000) as recorder:
            target.communicate("\n")
            assert recorder.wait(120) == 0


@pytest.mark.parametrize("flags", [[], ["-d"]])
def test_existing_mappings_are_described(box, subject, flags):
    program = pathlib.Path(shutil.copy(subject, box.path / "with space"))
    inode = program.stat().st_ino
    with ready(box, program, "crowd", 1) as target:
        program.unlink()
        record(box, *flags, "-p", target.pid, "true")
    text = box.locus("script", "-i", "perf.data", "--show-mmap-events").stdout
    assert re.search(rf" {inode} 0\]: r-xp {re.escape(str(program))} \(deleted\)\n", text)
    assert ("rw-p [stack]" in text) == bool(flags)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulators often lack watchpoints")
def test_a_breakpoint_counts_each_write(box, subject):
    address = re.search(r"(\w+) B watched", box.run("nm", subject).stdout)[1]
    done = record(box, "-e", f"mem:0x{address}/8:w:u", subject, "write", 100, status=None)
    if "not supported" in done.stderr:
        pytest.skip("this machine has no breakpoint registers")
    assert len(script(box, "ip")) == 100


@pytest.mark.parametrize("arguments, advice", [
    ("-k realtime -e mem:0x1000:w:u", "-k monotonic"),
    ("-e mem:0xffffffff81000000:w:u", "Remove the u modifier")])
def test_a_refused_breakpoint_gets_the_right_advice(box, arguments, advice):
    if record(box, "-e", "mem:0x1000:w:u", "true", status=None).returncode:
        pytest.skip("this machine has no breakpoint registers")
    assert advice in record(box, *arguments.split(), "true", status=1).stderr


@pytest.mark.parametrize("arguments, advice", [
    ("-e mem:0xffffffff81000000:w", "CAP_SYS_ADMIN"),
    ("-j any,k -e cpu-clock:u", "the kernel's branches needs kernel.perf_event_paranoid at 1")])
def test_what_only_privilege_allows_is_named(box, arguments, advice):
    need("setpriv")
    need_root("to drop capabilities")
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        if int(setting.read()) < 2:
            pytest.skip("kernel.perf_event_paranoid lets everyone measure the kernel")
    done = box.sh(f"setpriv --bounding-set=-all --inh-caps=-all $LOCUS record {arguments} true",
                  status=1)
    assert advice in done.stderr


def test_tracepoints_take_patterns_and_filters(box, subject):
    need_root("tracepoints")
    mount = "mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing"
    if box.run("unshare", "-m", "sh", "-c", mount, status=None).returncode:
        pytest.skip("tracefs cannot be mounted")
    box.run("unshare", "-m", "sh", "-c", f"""{mount}; $LOCUS record -o perf.data \
        -e 'sched:sched_process_ex*' -e task:task_rename --filter 'newcomm == "true"' \
        sh -c '/bin/true; exit'""")
    rows = script(box, "event,trace")
    assert collections.Counter(row[0] for row in rows) == {
        "sched:sched_process_exec:": 2, "sched:sched_process_exit:": 2, "task:task_rename:": 1}
    assert any("filename=/bin/true" in row for row in rows)


def test_a_delay_skips_samples_but_not_mappings(box, subject):
    record(box, *FAULTS, "-D", 600000, subject, "family")
    assert not script(box, "ip")
    with running(box, LOCUS, "record", "-v", "-o", "perf.data", *FAULTS, "-D", 50,
                 subject, "crowd", 2) as recorder:
        read_until(recorder.stderr, "sample_type")
        recorder.communicate("\n")
    assert list(faults_by_thread(box).values())[-2:] == [PAGES] * 2


@pytest.mark.parametrize("flags", [
    "-g", "--call-graph dwarf,1024 -z", "-e {cpu-clock:u,faults:u} -s -k boot",
    "-d -W -T -P -R -N -B --sample-cpu --switch-events --all-user --user-regs -I"])
def test_perf_reads_the_same_samples(box, subject, flags):
    need("perf")
    record(box, *flags.split(), subject, "burn", 20)
    theirs = box.run("perf", "script", "-i", "perf.data", "-G", "-F", "comm,tid,time,event,ip")
    ours = script(box, "comm,tid,time,event,ip")
    assert ours and ours == [line.split() for line in theirs.stdout.splitlines()]


@pytest.mark.parametrize("mode", ["dwarf", "auto"])
def test_perf_gets_whole_stacks(box, subject, mode):
    need("perf")
    record(box, "--call-graph", mode, *FAULTS, subject, "family")
    text = box.run("perf", "script", "-i", "perf.data", "-F", "ip,sym", "--no-inline").stdout
    assert any("touch" in stack and " main" in stack for stack in text.split("\n\n"))


def test_perf_sees_one_event_in_a_file_and_in_a_pipe(box, subject):
    need("perf")
    record(box, "-e", "cpu-clock:u", "true")
    assert box.run("perf", "evlist", "-i", "perf.data").stdout == "cpu-clock:u\n"
    done = box.sh(f"$LOCUS record -o - {' '.join(FAULTS)} sh -c 'echo noise; {subject} family' |"
                  "perf script -i - -F ip,sym")
    assert done.stdout.count(" touch") == 3 * PAGES and "noise" in done.stderr


def test_ctrl_c_finishes_the_file(box, subject):
    with ready(box, subject, "forever") as target, attached(box, "-p", target.pid) as recorder:
        wait_for_burn(box)
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0 and answers(target)
    assert not box.locus("script", "-i", "perf.data", "--strict").stderr
    assert samples_in_burn(box)


def test_a_signal_to_the_recorder_ends_its_command(box, subject):
    with ready(box, LOCUS, "record", "-o", "perf.data", subject, "forever") as recorder:
        recorder.terminate()
        assert recorder.wait() == 128 + signal.SIGTERM
    box.locus("script", "-i", "perf.data", "--strict")


def test_a_killed_recorder_leaves_its_samples_and_the_command(box, subject):
    with ready(box, LOCUS, "record", "-o", "perf.data", "-F", 200, subject, "forever") as recorder:
        # So few samples fill no buffer: only the periodic flush brings them.
        wait_for_burn(box)
        recorder.kill()
        recorder.wait()
        assert answers(recorder)
    assert samples_in_burn(box)


def test_a_write_error_keeps_a_valid_file_and_spares_the_command(box, subject):
    limited = f"exec prlimit --fsize=30000 $LOCUS record -o perf.data {subject} forever"
    with ready(box, "sh", "-c", limited) as recorder:
        assert "File too large" in read_until(recorder.stderr, "runs on")
        assert answers(recorder)
        recorder.terminate()
        assert recorder.wait() == 1
    assert samples_in_burn(box) > 20


def test_a_closed_pipe_is_an_error_that_spares_the_command(box, subject):
    with running(box, LOCUS, "record", "-o", "-", subject, "forever") as recorder:
        read_until(recorder.stderr, "ready")
        recorder.stdout.close()
        assert "Broken pipe" in read_until(recorder.stderr, "runs on")
        recorder.stdin.write("\n")
        recorder.stdin.flush()
        read_until(recorder.stderr, "running")
        recorder.terminate()
        assert recorder.wait() == 1


def test_a_pipe_carries_its_names(box, subject):
    shutil.copy(subject, box.path / "gone")
    box.sh("$LOCUS record -o - ./gone burn 30 >perf.data; rm gone")
    assert samples_in_burn(box)


@pytest.mark.parametrize("name, number", [("/dev/fd/3", 3), ("/proc/self/fd/1", 1)])
def test_a_descriptor_is_written_to_and_not_renamed(box, subject, name, number):
    box.sh(f"$LOCUS record -o {name} sh -c 'echo noise; {subject} burn 30' {number}>perf.data")
    box.locus("script", "-i", "perf.data", "--strict")
    assert samples_in_burn(box)


def test_a_signal_ends_the_wait_for_the_reader_of_a_fifo(box, subject):
    os.mkfifo(box.path / "perf.data")
    with running(box, LOCUS, "record", "-v", "-o", "perf.data", "true") as recorder:
        read_until(recorder.stderr, "ring buffers")
        wait_until(lambda: ") S " in pathlib.Path(f"/proc/{recorder.pid}/stat").read_text())
        recorder.terminate()
        assert recorder.wait(120) == -signal.SIGTERM


def test_lost_samples_are_counted(box, subject):
    with ready(box, subject, "crowd", 100) as target:
        with attached(box, *FAULTS, "-m", 1, "-p", target.pid) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            os.waitpid(recorder.pid, os.WUNTRACED)
            target.communicate("\n")
            recorder.send_signal(signal.SIGCONT)
            said = recorder.communicate()[1]
    if int(platform.release().split(".")[0]) < 6:
        pytest.skip("before Linux 6.0 a loss is told only with a later record")
    lost = int(re.search(r"lost (\d+) samples", said)[1])
    assert lost + len(script(box, "ip")) >= 100 * PAGES
    assert f"Total Lost Samples: {lost}\n" in box.locus("report", "-i", "perf.data").stdout


def test_a_frequency_above_the_limit_is_lowered(box, subject):
    assert "perf_event_max_sample_rate" in record(box, "-F", 10**9, "true").stderr
    assert "limit" in record(box, "-F", 10**9, "--strict-freq", "true", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--call-graph", "fp"]])
def test_blocked_time_goes_to_the_stack_that_blocked(box, subject, flags):
    need_root("a context switch is sampled in the kernel")
    record(box, "--off-cpu", *flags, subject, "block", 40)
    text = box.locus("script", "-i", "perf.data", "-F", "period,event,ip,sym").stdout
    waits = [sample.split() for sample in text.split("\n\n") if "offcpu-time" in sample]
    for function, milliseconds in ("nap", 40), ("doze", 80):
        (wait,) = [wait for wait in waits if function in wait and "do_nanosleep" in wait]
        assert int(wait[0]) > milliseconds * 10**6 / 4
        assert "sleep_for" in wait or flags


def test_cpu_time_beside_blocked_time_has_callers_without_frame_pointers(box):
    need_root("a context switch is sampled in the kernel")
    program = box.cc("touch_pages.c", "touch", "-O2", "-fomit-frame-pointer")
    record(box, "--off-cpu", "-e", "page-faults:u", "-c", 1, program, 20)
    folded = box.locus("export", "--format", "folded", "-i", "perf.data").stdout
    assert re.search(r";_start;.*;main \d+$", folded, re.MULTILINE)


@pytest.fixture
def ordinary(subject):
    """A sandbox whose commands run as a user of their own, with no locked memory in use."""
    need_root("to become another user")
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("ordinary users may not open perf events")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(subject, folder)
        shutil.copy(LOCUS, f"{folder}/locus")
        user = 1000000 + os.getpid()
        yield Sandbox(folder), {"user": user, "group": user, "extra_groups": []}


def record_limited(ordinary, limit, *arguments, status=0):
    box, user = ordinary
    return box.run("prlimit", limit, "./locus", "record", "-o", "perf.data", *arguments,
                   status=status, **user).stderr


@pytest.mark.parametrize("flags", ["-g", "--call-graph dwarf", "--call-graph auto", "-d -W",
                                   "-e cpu-clock/max-stack=9/u", "--all-user -g --switch-events"])
def test_an_ordinary_user_records_with_any_flags(ordinary, flags):
    record_limited(ordinary, "--core=0", *flags.split(), "./subject", "burn", 30)
    box, user = ordinary
    assert "burn" in box.run("./locus", "script", "-i", "perf.data", **user).stdout


def test_buffers_shrink_to_the_locked_memory(ordinary):
    box, user = ordinary
    allowed = int(pathlib.Path("/proc/sys/kernel/perf_event_mlock_kb").read_text()) * os.cpu_count()
    threads = allowed * 1024 // os.sysconf("SC_PAGESIZE") // 2 + 1
    if threads > 2000:
        pytest.skip("this machine allows so much locked memory that the test would be slow")
    with ready(box, "./subject", "crowd", threads, **user) as target:
        attach = ("--per-thread", "-p", target.pid, "true")
        said = record_limited(ordinary, "--memlock=1048576", *attach)
        assert f"{threads + 1} ring buffers need" in said and "KiB a buffer" in said
        said = record_limited(ordinary, "--memlock=0", *attach, status=1)
        assert "even at their smallest" in said and "ulimit -l" in said


def test_the_descriptor_limit_is_raised_or_explained(ordinary):
    box, user = ordinary
    with ready(box, "./subject", "crowd", 100, **user) as target:
        attach = ("--per-thread", "-p", target.pid, "true")
        record_limited(ordinary, "--nofile=32:1024", *attach)
        record_limited(ordinary, "--nofile=200", *attach)  # enough for one counter a thread
        said = record_limited(ordinary, "--nofile=100", *attach, status=1)
        assert "101 counters need" in said and "may have 100" in said


@pytest.mark.parametrize("flags", ["", "-z --call-graph auto", "-e faults:u,cpu-clock:u"])
def test_the_file_has_the_times_of_its_first_and_last_samples(box, subject, flags):
    record(box, *flags.split(), subject, "burn", 20)
    times = [row[0].rstrip(":") for row in script(box, "time")]
    header = box.locus("report", "-i", "perf.data", "--header-only").stdout
    assert re.findall(r"time of \w+ sample : (.*)", header) == [times[0], times[-1]]
    need("perf")
    half = box.run("perf", "script", "-i", "perf.data", "-G", "-F", "time", "--time", "50%/2")
    assert 0 < len(half.stdout.split()) < len(times)


@pytest.mark.parametrize("reader", [LOCUS, "perf"], ids=["locus", "perf"])
@pytest.mark.parametrize("output", ["-o perf.data", "-o - >perf.data"])
def test_the_topology_is_that_of_sysfs(box, subject, reader, output):
    need(reader)
    cpu = max(os.sched_getaffinity(0))
    folder = pathlib.Path(f"/sys/devices/system/cpu/cpu{cpu}/topology")
    if not folder.exists():
        pytest.skip("sysfs has no topology")
    core, socket, siblings = ((folder / name).read_text().strip()
                              for name in ("core_id", "physical_package_id", "core_siblings_list"))
    box.sh(f"$LOCUS record {output} {' '.join(FAULTS)} true")
    header = box.run(reader, "report", "-i", "perf.data", "--stdio", "--header", "-I").stdout
    assert re.search(rf"CPU {cpu}: Core ID {core}, Die ID -?\d+, Socket ID {socket}\n", header)
    assert f"sibling sockets : {siblings}\n" in header and "cpu list" in header


def test_a_command_that_fails_at_exec_costs_no_earlier_file(box, subject):
    box.sh("echo new >perf.data; echo old >perf.data.old; echo '#!/absent' >bad; chmod +x bad")

    def files():
        return {file.name: file.read_bytes()[:4] for file in box.path.glob("perf.data*")}

    assert "cannot run" in record(box, "./bad", status=1).stderr
    assert files() == {"perf.data": b"new\n", "perf.data.old": b"old\n"}
    for delay in 0, 100000:
        record(box, "-D", delay, "true")
        assert files() == {"perf.data": b"PERF", "perf.data.old": b"PERF" if delay else b"new\n"}
