"""Runs the built command on real programs. LOCUS names the binary; the default is build/locus."""
import os
import pathlib
import shutil
import subprocess

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
LOCUS = os.path.abspath(os.environ.get("LOCUS", ROOT / "build" / "locus"))

# perf mounts tracefs, so the tests reach it through a wrapper that gives it mounts of its own.
if shutil.which("perf"):
    os.environ.setdefault("WRAPPED_PERF", os.path.abspath(shutil.which("perf")))
    os.environ["PATH"] = f"{ROOT / 'tests' / 'wrappers'}:{os.environ['PATH']}"


class Sandbox:
    """A scratch folder, which is also the home and the cache of what runs in it."""

    def __init__(self, path):
        self.path = pathlib.Path(path)
        self.env = dict(os.environ, HOME=str(path), XDG_CACHE_HOME=f"{path}/.cache",
                        DEBUGINFOD_URLS="", LOCUS=LOCUS)

    def start(self, *command, **options):
        options = {"stdin": subprocess.DEVNULL, "env": self.env, **options}
        return subprocess.Popen(list(map(str, command)), cwd=self.path, **options)

    def run(self, *command, status=0, **options):
        """Runs a command to its end. `status` is what it must exit with; None accepts any."""
        stdin = {} if "input" in options else {"stdin": subprocess.DEVNULL}
        text = {} if options.get("text") is False else {"errors": "replace"}
        options = {"env": self.env, "timeout": 300, **stdin, **text, **options}
        done = subprocess.run(list(map(str, command)), cwd=self.path, capture_output=True,
                              **options)
        assert status is None or done.returncode == status, f"{command}: {done.stderr}"
        return done

    def sh(self, script, **options):
        return self.run("bash", "-eo", "pipefail", "-c", script, **options)

    def locus(self, *arguments, **options):
        return self.run(LOCUS, *arguments, **options)

    def cc(self, source, output, *flags, compiler="gcc"):
        """Builds a file of tests/programs."""
        need(compiler)
        self.run(compiler, "-O2", "-g", PROGRAMS / source, "-o", output, *flags)
        return self.path / output


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


def need_root(why):
    if os.geteuid():
        pytest.skip(f"needs root: {why}")


def need_perf_events():
    setting = pathlib.Path("/proc/sys/kernel/perf_event_paranoid")
    if not setting.exists() or (os.geteuid() and int(setting.read_text()) > 2):
        pytest.skip("this user may not open perf events (kernel.perf_event_paranoid)")


@pytest.fixture
def box(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture(scope="module")
def module_box(tmp_path_factory):
    """For a recording that the tests of one file share."""
    return Sandbox(tmp_path_factory.mktemp("module"))
