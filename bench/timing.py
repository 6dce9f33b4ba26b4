"""Times one command, as the benchmarks of reports do: cold, with its output going into a pipe."""
import os
import pathlib
import pty
import select
import shlex
import subprocess
import sys
import tempfile
import termios
import time
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: int
    printed_bytes: int

    def __str__(self) -> str:
        return (f"{self.seconds:7.3f} s {self.cpu_seconds:6.2f} CPU s {self.megabytes:4} MB "
                f"{self.printed_bytes:10} B")


def run_on_terminal(command: list[str], env: dict[str, str], home: str) -> tuple[int, str, int]:
    """Quits a browser once it has drawn its columns. Gives its status, text and text's size."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 160))
    with subprocess.Popen(["setsid", "--ctty", "--wait", *command], env=dict(env, TERM="xterm"),
                          cwd=home, stdin=theirs, stdout=theirs, stderr=theirs) as browser:
        shown, ended = b"", os.pidfd_open(browser.pid)
        while ended not in select.select([ours, ended], [], [])[0]:
            shown += os.read(ours, 1 << 16)
            if b"Symbol" in shown:
                os.write(ours, b"q")
    for descriptor in ours, theirs, ended:
        os.close(descriptor)
    return browser.returncode, shown.decode(errors="replace"), len(shown)


def run_into_pipe(command: list[str], env: dict[str, str], home: str) -> tuple[int, str, int]:
    done = subprocess.run(["bash", "-o", "pipefail", "-c", f"{shlex.join(command)} | wc -c"],
                          env=env, cwd=home, capture_output=True, text=True, errors="replace")
    return done.returncode, done.stderr, int(done.stdout)


def measure(tool: str, arguments: str, cap: float) -> Run:
    with tempfile.TemporaryDirectory() as home:
        env = dict(os.environ, HOME=home, XDG_CACHE_HOME=home, DEBUGINFOD_URLS="")
        command = ["/usr/bin/time", "-q", "-f", "%U %S %M", "-o", "usage", "timeout",
                   "--foreground", "-k", "1", str(cap), tool, *shlex.split(arguments)]
        run = run_on_terminal if "--tui" in command else run_into_pipe
        start = time.monotonic()
        status, messages, printed = run(command, env, home)
        seconds = time.monotonic() - start
        if status and seconds < cap:
            sys.exit(f"{tool} {arguments}: exit {status}: {messages[-200:]}")
        user, system, kilobytes = pathlib.Path(home, "usage").read_text().split()
        return Run(seconds, float(user) + float(system), int(kilobytes) // 1024, printed)


def with_input(arguments: str, recording: pathlib.Path) -> str:
    """The recording goes at {data}, or else after -i."""
    placed = arguments if "{data}" in arguments else arguments + " -i {data}"
    return placed.format(data=shlex.quote(str(recording)))


def is_wanted(label: str) -> bool:
    wanted = os.environ.get("JOBS")
    return not wanted or not {label, label.split("/")[0]}.isdisjoint(wanted.split(","))
