"""What the tests of language runtimes share."""
import contextlib
import json
import os
import pathlib
import re
import subprocess
import time

from conftest import LOCUS

# tools/install-conda-packages puts each package into NAME-VERSION here.
CONDA = pathlib.Path(os.environ.get("LOCUS_TEST_RUNTIMES") or pathlib.Path(
    os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache") / "locus-tests")
CONTAINER = ["unshare", "--pid", "--mount", "--fork", "--mount-proc", "--kill-child"]


def folded_stacks(box, *options):
    """(frames joined by ';', samples) for each stack, with the outermost frame first."""
    text = box.locus("export", "--format", "folded", "-i", "perf.data", *options).stdout
    return [(line.rpartition(" ")[0], int(line.rpartition(" ")[2])) for line in text.splitlines()]


def share(stacks, pattern):
    return (sum(count for stack, count in stacks if re.search(pattern, stack))
            / sum(count for _, count in stacks))


def unread_runtimes(box):
    return json.loads(box.locus("explain", "-i", "perf.data", "--json").stdout)["unread_runtimes"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def running(box, *command, **options):
    """Starts a program, waits for its first line, and kills it afterwards."""
    with box.start(*command, stdout=subprocess.PIPE, **options) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def cpu_seconds(pid):
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def record_while_it_works(box, pid, *options, worker=None, stop=subprocess.Popen.terminate):
    """Attaches until the worker has burnt half a CPU second. Returns the recorder's messages."""
    output = box.path / "perf.data"
    output.unlink(missing_ok=True)
    with box.start(LOCUS, "record", "-F", "1000", "-o", output, "-p", pid, *options,
                   stderr=subprocess.PIPE, text=True) as recorder:
        try:
            wait_until(lambda: output.exists() and output.stat().st_size)
            start = cpu_seconds(worker or pid)
            wait_until(lambda: cpu_seconds(worker or pid) > start + 0.5)
        finally:
            stop(recorder)
        return recorder.communicate()[1]


def kill_once_it_shows(box, pattern):
    """A way to stop record_while_it_works: SIGKILL, when the file so far has such a frame."""
    def stop(recorder):
        try:
            wait_until(lambda: re.search(pattern, box.locus(
                "script", "-i", "perf.data", "-F", "ip,sym", status=None).stdout))
        finally:
            recorder.kill()
    return stop


def child_of(pid):
    return int(pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
