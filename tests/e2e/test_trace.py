"""locus trace."""
import fcntl
import os
import re
import signal
import subprocess

import pytest

from conftest import need
from tracefs import WITH_TRACEFS, tracing_box

CALLS = "openat,close,lseek,kill,clock_nanosleep,exit_group"


@pytest.fixture(scope="module")
def tracer(tmp_path_factory):
    for box in tracing_box(tmp_path_factory.mktemp("trace")):
        box.cc("syscalls.c", "calls", "-static")
        yield box


def calls_in(text):
    """Each line without its time, duration and thread. A call that was shown in two is joined."""
    text = re.sub(r"\.\.\.\n.*\[continued\]: \w+\(.*\) +=", "=", text)
    return [" ".join(match.split()) for match in re.findall(r"(?m)^.*?\): \S+/\d+ (.*)$", text)]


def test_calls_have_names_arguments_errors_and_durations(tracer):
    text = tracer.trace("-e", CALLS, "./calls", status=3)
    calls = [re.sub(r'0x[0-9a-f]{5,}|"[^"]*"', "P", call).replace("<made>", "")
             for call in calls_in(text)]
    assert calls == [
        "openat(dfd: CWD, filename: P, flags: RDONLY|CLOEXEC) = "
        "-1 ENOENT (No such file or directory)",
        "openat(dfd: CWD, filename: P, flags: WRONLY|CREAT|TRUNC, mode: 0640) = 3",
        "lseek(fd: 3, offset: 12, whence: END) = 12",
        "close(fd: 3) = 0",
        "kill(pid: 2147483647, sig: USR1) = -1 ESRCH (No such process)",
        "clock_nanosleep(which_clock: MONOTONIC, rqtp: P) = 0",
        "exit_group(error_code: 3) = ?"]
    assert float(re.search(r"\( *([\d.]+) ms\).*clock_nanosleep", text)[1]) >= 20


def need_strings(tracer):
    can_read = "grep -q __data_loc events/syscalls/sys_enter_openat/format || test -e kprobe_events"
    if tracer.run(*WITH_TRACEFS, "sh", "-c", f"cd /sys/kernel/tracing; {can_read}",
                  status=None).returncode:
        pytest.skip("this kernel gives no way to read a call's strings")


def test_paths_are_shown_as_text(tracer):
    need_strings(tracer)
    text = tracer.trace("-e", "open*", "./calls", status=3)
    missing, made = re.findall(r'filename: "(.*)"', text)
    # Some kernels replace a control character themselves.
    assert missing in (r"/no/such\x1b[2Jfile", "/no/such.[2Jfile") and made == "made"


def test_a_descriptor_s_path_follows_it_through_dup_fork_exec_and_close(tracer):
    need_strings(tracer)
    text = tracer.trace("-e", "write", "sh", "-c",
                        "exec 5>first; /bin/echo a >&5; exec 5>second; echo bc >&5;"
                        "exec 5>&-; echo def | cat >/dev/null")
    writes = re.findall(r"write\(fd: (\S+), .*count: (\d+)", text)
    assert writes == [("1<first>", "2"), ("1<second>", "3"), ("1", "4"), ("1</dev/null>", "4")]


def test_an_exec_shows_its_arguments_and_never_the_environment(tracer):
    script = "SECRET=hidden /bin/echo 'a b' ''; /bin/echo $(seq 40); exit"
    text = tracer.trace("-e", "execve", "sh", "-c", script)
    assert f'argv: ["sh", "-c", "{script}"]' in text
    assert 'argv: ["/bin/echo", "a b", ""], ' in text and '"22", "23", ...], ' in text


def test_entry_and_return_probes_are_paired_into_durations(tracer):
    tracer.cc("waiting.c", "waiting", "-pthread")
    probes = "probe:./waiting:nested_nap,probe:./waiting:nested_nap%return"
    text = tracer.trace("-e", probes, "./waiting", "nested")
    returns = [float(ms) for ms in re.findall(r"\( *([\d.]+) ms\).*nested_nap__return", text)]
    assert len(returns) == 3 and returns == sorted(returns)
    assert returns[2] >= 30 and returns[0] >= 10
    assert "nested_nap: 3 calls, total " in text
    assert sum(int(calls) for calls in re.findall(r"s to +[\d.]+ \w?s +(\d+)", text)) == 3
    assert "nested_nap(" not in tracer.trace("-e", probes, "--duration", 5, "./waiting", "nested")


def test_the_summary_ends_with_the_totals_of_all_processes(tracer):
    text = tracer.trace("-s", "-e", "lseek", "sh", "-c", "./calls; ./calls; exit 0")
    assert re.findall(r"lseek +(\d+)", text) == ["1", "1", "2"] and "All 2 threads" in text


def test_choosing_by_failure_duration_and_negation(tracer):
    def names(*arguments):
        return [call.split("(")[0] for call in calls_in(tracer.trace(*arguments, status=None))]

    assert names("-e", CALLS, "--failure", "./calls") == ["openat", "kill"]
    assert names("-e", CALLS, "--duration", "19.5", "./calls")[-1] == "clock_nanosleep"
    assert not names("-e", CALLS, "--duration", "600000", "./calls")
    others = names("-e", "!*at,*open*,kill", "./calls")
    assert "lseek" in others and "kill" not in others and "openat" not in others


def test_the_summary_counts_calls_and_errors_live_and_from_a_file(tracer):
    tracer.locus("trace", "record", "-o", "calls.data", "./calls", status=3)
    for text in (tracer.trace("--errno-summary", "./calls", status=3),
                 tracer.trace("--errno-summary", "-i", "calls.data")):
        assert re.search(r"openat +2 +1 .*\n\s+ENOENT: 1\n", text)
        assert re.search(r"lseek +1 +0 ", text) and "fd:" not in text
    assert calls_in(tracer.trace("-i", "calls.data", "-e", "close")) == ["close(fd: 3) = 0"]
    assert "calls.data" in tracer.locus("trace", "-i", "calls.data", "-o", "calls.data",
                                        status=None).stderr


def test_perf_s_recording_is_read(tracer):
    need("perf")
    tracer.run(*WITH_TRACEFS, "perf", "record", "-N", "-o", "perf.data", "-e", "raw_syscalls:*",
               "./calls", status=None)
    assert "lseek(fd: 3, offset: 12, whence: END) = 12" in calls_in(tracer.trace("-i", "perf.data"))


def test_events_of_several_processes_come_in_order(tracer):
    text = tracer.trace("-e", "sched:sched_process_ex*,close,wait4", "sh", "-c",
                        "./calls & ./calls & ./calls; wait")
    times = [float(line.split()[0]) for line in text.splitlines()]
    assert times == sorted(times)
    assert text.count('sched:sched_process_exec(filename: "./calls", pid: ') == 3
    assert text.count("sched:sched_process_exit(") == 4


@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_max_stack_alone_gives_real_callers(tracer, frames):
    tracer.cc("five_sites.c", "app", frames)
    text = tracer.trace("-e", "probe:./app:find:6/max-stack=3/", "--max-events", 2, "./app")
    words = [line.split()[0] for line in text.splitlines() if line.startswith(" " * 20)]
    assert words == ["find", "first", "main", "find", "second", "main"]


def test_a_system_call_s_stack_starts_in_the_program(tracer):
    lines = tracer.trace("-e", "kill", "--max-stack", 2, "./calls", status=3).splitlines()
    assert len(lines) == 3 and "kill" in lines[1] and lines[2].split()[0] == "main"


def test_g_unwinds_without_frame_pointers(tracer):
    callers = tracer.trace("-g", "-e", "kill", "./calls", status=3).splitlines()[1:]
    assert callers[1].split()[0] == "main" and callers[-1].split()[0] == "_start"


def test_a_running_process_is_shown_while_it_runs_and_left_running(tracer):
    with tracer.start("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as cat:
        feeder = subprocess.Popen(["sh", "-c", "while echo; do sleep 0.05; done"], stdout=cat.stdin)
        with tracer.start_locus("trace", "-e", "write", "-p", cat.pid, stderr=subprocess.PIPE,
                                text=True) as trace:
            line = trace.stderr.readline()
            trace.send_signal(signal.SIGINT)
            trace.stderr.read()
        feeder.kill()
        feeder.wait()
        assert f"cat/{cat.pid} " in line and "write(" in line
        assert trace.returncode == 0 and cat.poll() is None


def test_an_event_has_its_own_limit(tracer):
    text = tracer.trace("-e", "sched:sched_process_exec/nr=2/,sched:sched_process_exit", "sh", "-c",
                        "./calls; ./calls; ./calls; exit 0")
    assert (text.count("_exec("), text.count("_exit(")) == (2, 4)


def test_the_limit_ends_the_command(tracer):
    text = tracer.trace("--no-syscalls", "-F", "min", "--max-events", 3, "sleep", 1000)
    assert len(text.splitlines()) == text.count(" minfault [") == 3


def test_the_command_s_own_output_falls_only_between_lines(tracer):
    # The pipe is non-blocking, as Node.js leaves it, and so small that a long write would be split.
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, 4096)
    os.set_blocking(write_end, False)
    chatter = "i=0; while [ $i -lt 20000 ]; do echo CHATTER 2>/dev/null; i=$((i+1)); done; exit 0"
    with tracer.start_locus("trace", "-o", "-", "-e", "write", "sh", "-c", chatter,
                            stdout=write_end, stderr=subprocess.DEVNULL) as trace:
        os.close(write_end)
        with open(read_end) as pipe:
            lines = pipe.read().splitlines()
    assert trace.returncode == 0
    assert sum(" write(" in line for line in lines) > 1000
    whole = r"CHATTER|LOST \d+ events!| *[\d.]+ \(.*\): sh/\d+ .*write\(.*\) +(= .*|\.\.\.)"
    assert [line for line in lines if not re.fullmatch(whole, line)] == []
