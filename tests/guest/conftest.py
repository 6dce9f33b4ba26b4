"""Runs locus in a throw-away QEMU guest, for what needs a whole machine: `make test-guest`.

A boot takes seconds, so a file boots once, in a module fixture, and its tests read the results:

    @pytest.fixture(scope="module")
    def steps(guest):
        guest.cc("spin.c", "spin")
        return guest.boot(record="locus record -a /mnt/spin", report="locus report --stdio")

    def test_report(steps):
        assert "spin" in steps["report"].ok()
"""
import dataclasses
import importlib.util
import os
import pathlib
import platform

import pytest

HERE = pathlib.Path(__file__).resolve().parent
_spec = importlib.util.spec_from_file_location("e2e", HERE.parent / "e2e" / "conftest.py")
e2e = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(e2e)
need = e2e.need
BOOT_SECONDS = 900


@dataclasses.dataclass
class Step:
    status: int
    stdout: str
    stderr: str

    def ok(self):
        """The output of a step that must have succeeded."""
        assert self.status == 0, self.stderr
        return self.stdout


class Guest(e2e.Sandbox):
    """A sandbox on the host, which is /mnt in the guest."""

    def boot(self, arch="x86_64", program=e2e.LOCUS, kernel_arguments="", **scripts):
        """Runs each script in turn with `sh -e`, as root in /tmp, and returns a Step for each.

        `program` is on the PATH if it can run there. Debian's perf always is. The account "user"
        has no privileges. Record into /tmp, and copy to /mnt what the host should see.
        """
        need(f"qemu-system-{arch}", "apt-get", "busybox", "cpio")
        if program == e2e.LOCUS and arch != platform.machine():
            program = ""
        steps = self.path / "steps"
        steps.mkdir(exist_ok=True)
        self.path.chmod(0o755)
        for name, script in scripts.items():
            (steps / name).write_text(script)
        command = f"""cd /tmp; for step in {' '.join(scripts)}; do
            sh -e /mnt/steps/$step >.out 2>.err; echo $? >.status
            for part in out err status; do cp .$part /mnt/steps/$step.$part; done
        done"""
        # The real home, where the images are cached.
        env = dict(os.environ, GUEST_PROGRAM=str(program), GUEST_APPEND=kernel_arguments,
                   GUEST_TIMEOUT=str(BOOT_SECONDS))
        self.run(HERE / "guest-run", "--arch", arch, self.path, command, env=env, timeout=None)

        def read(name, part):
            return (steps / f"{name}.{part}").read_text(errors="replace")

        return {name: Step(int(read(name, "status")), read(name, "out"), read(name, "err"))
                for name in scripts}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return Guest(tmp_path_factory.mktemp("guest"))
