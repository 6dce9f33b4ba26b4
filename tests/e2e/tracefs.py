"""A sandbox whose commands see tracefs, mounted for them alone if the machine has not."""
import uuid

import pytest

from conftest import LOCUS, Sandbox, need, need_root

MOUNT = "mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing"
WITH_TRACEFS = ("unshare", "-m", "sh", "-ec", f'{MOUNT}; exec "$@"', "sh")


class TracingBox(Sandbox):
    """Probes are the whole machine's, so each box has a group of its own."""

    def __init__(self, path):
        super().__init__(path)
        self.group = f"test_{uuid.uuid4().hex[:12]}"
        need("unshare")
        need_root("tracefs")
        if self.run(*WITH_TRACEFS, "test", "-w", "/sys/kernel/tracing/uprobe_events",
                    status=None).returncode:
            pytest.skip("tracefs cannot be mounted, or has no uprobes")

    def locus(self, *arguments, **options):
        return self.run(*WITH_TRACEFS, LOCUS, *arguments, **options)

    def start_locus(self, *arguments, **options):
        return self.start(*WITH_TRACEFS, LOCUS, *arguments, **options)

    def definitions(self):
        """The kernel's probes on files of this box."""
        text = self.run(*WITH_TRACEFS, "cat", "/sys/kernel/tracing/uprobe_events").stdout
        return [line for line in text.splitlines() if f"{self.path}/" in line]

    def counts(self, program, *places):
        """How often each place is hit in one run."""
        events = [word for place in places for word in ("-e", f"probe:./{program}:{place}")]
        lines = self.locus("stat", "-x,", *events, f"./{program}").stderr.splitlines()
        return [int(line.split(",")[0]) for line in lines]

    def trace(self, *arguments, **options):
        self.locus("trace", "-o", "trace.txt", *arguments, **options)
        return (self.path / "trace.txt").read_text()


def tracing_box(path):
    box = TracingBox(path)
    yield box
    box.locus("probe", "-d", f"{box.group}:*", status=None)
