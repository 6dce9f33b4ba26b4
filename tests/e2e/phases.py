"""Records the programs of tests/programs/names, and scores the names of their phases."""
import json
import pathlib
import re
import shutil
import statistics
import time

from conftest import LOCUS, need_perf_events

OPTIONS = "-q -e cpu-clock:u -F 1999 -o perf.data"
SAMPLE = re.compile(r"\s*(\d+)\s+(\d+)\.(\d{9}):\s+([0-9a-f]+) (.*?) \(.*\)$")
NO_NAME = r"\[(unknown|unnamed.*)\]"
LOOP_SIZE = 16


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
        """The address, the time and the name of each sample."""
        text = self.box.locus("script", "--ns", "-G", "-F", "pid,time,ip,sym,dso", *options).stdout
        matches = filter(None, map(SAMPLE.match, text.split("\n")))
        return [(int(match[4], 16), int(match[2] + match[3]), match[5]) for match in matches]

    def remove_maps(self):
        if (self.path / "perf.data").exists():
            for pid in set(self.box.locus("script", "-F", "pid", status=None).stdout.split()):
                pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)

    def phases(self, *options):
        """The pattern of each phase, and the names of the samples in its loop."""
        samples = self.samples(*options)
        lines = (self.path / "truth").read_text().splitlines()
        assert lines
        for start, end, pattern in (line.split(None, 2) for line in lines):
            inside = [(ip, name) for ip, when, name in samples if int(start) <= when <= int(end)]
            loop = statistics.median_low([ip for ip, _ in inside] or [0])
            yield pattern, [name for ip, name in inside if abs(ip - loop) < LOOP_SIZE]

    def count_names(self, *options, instead=None):
        """Returns the share of names that are right and certain. No certain name may be wrong."""
        named = [(instead or pattern, name) for pattern, names in self.phases(*options)
                 for name in names]
        right = sum(bool(re.fullmatch(pattern, name)) for pattern, name in named)
        wrong = [(pattern, name) for pattern, name in named
                 if not re.fullmatch(f"{pattern}|{NO_NAME}", name)]
        rows = json.loads(self.box.locus("explain", "--json", *options).stdout)["unnamed"]
        doubted = sum(row["samples"] for row in rows if row["reason"] == "ambiguous")
        assert len(wrong) <= doubted, set(wrong)
        return (right + len(wrong) - doubted) / len(named)

    def assert_named(self, *options, instead=None):
        """Each phase has the name that it expects, or `instead`, and never a wrong one."""
        for pattern, names in self.phases(*options):
            right = [name for name in names if re.fullmatch(instead or pattern, name)]
            assert len(names) >= 20 and len(right) >= 0.85 * len(names), (pattern, set(names))
        self.count_names(*options, instead=instead)

    def main_reason(self, *options):
        """The largest row of `explain`, which must cover most of the samples."""
        summary = json.loads(self.box.locus("explain", "--json", *options).stdout)
        row = summary["unnamed"][0]
        assert row["samples"] > summary["samples"] / 2 and row["fix"]
        return row
