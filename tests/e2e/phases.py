"""Records the programs of tests/programs/names, and scores the names of their phases."""
import json
import pathlib
import re
import shutil
import time

from conftest import LOCUS, need_perf_events

OPTIONS = "-q -e cpu-clock:u -F 1999 -o perf.data"
SAMPLE = re.compile(r"\s*(\d+)\s+(\d+)\.(\d{9}):\s+[0-9a-f]+ (.*?) \(.*\)$")


class Subject:
    """A sandbox with its own copies of the built programs."""

    def __init__(self, box, programs):
        need_perf_events()
        self.box, self.path = box, box.path
        for program in programs.iterdir():
            if program.is_file():
                shutil.copy(program, box.path)

    def record(self, command, tool="$LOCUS", options=""):
        self.box.sh(f"{tool} record {OPTIONS} {options} -- {command}")

    def attach(self, *command, first="true"):
        running = self.box.start(*command, env=dict(self.box.env, ATTACH="1"))
        self.wait_for(lambda: (self.path / "ready").exists())
        self.box.sh(first)
        recorder = self.box.start(LOCUS, "record", *OPTIONS.split(), "-p", running.pid)
        self.wait_for(lambda: self.box.locus("report", "--stats", status=None).stdout.count("MMAP"))
        (self.path / "go").touch()
        assert running.wait(100) == 0 and recorder.wait(100) == 0

    @staticmethod
    def wait_for(condition):
        deadline = time.monotonic() + 100
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def samples(self, *options):
        text = self.box.locus("script", "--ns", "-G", "-F", "pid,time,ip,sym,dso", *options).stdout
        matches = filter(None, map(SAMPLE.match, text.split("\n")))
        return [(int(match[1]), int(match[2] + match[3]), match[4]) for match in matches]

    def remove_maps(self):
        if (self.path / "perf.data").exists():
            for pid in set(self.box.locus("script", "-F", "pid", status=None).stdout.split()):
                pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)

    def assert_named(self, *options, instead=None):
        """Each phase has the name that it expects, or `instead`."""
        samples = self.samples(*options)
        phases = (self.path / "truth").read_text().splitlines()
        assert phases
        for start, end, pattern in (line.split(None, 2) for line in phases):
            names = [name for _, when, name in samples if int(start) <= when <= int(end)]
            right = [name for name in names if re.fullmatch(instead or pattern, name)]
            assert len(names) >= 20 and len(right) >= 0.85 * len(names), (pattern, set(names))

    def main_reason(self, *options):
        """The largest row of `explain`, which must cover most of the samples."""
        summary = json.loads(self.box.locus("explain", "--json", *options).stdout)
        row = summary["unnamed"][0]
        assert row["samples"] > summary["samples"] / 2 and row["fix"]
        return row
