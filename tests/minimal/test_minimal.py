"""A build with no optional library profiles as usual, and says what it cannot do."""
import os
import pathlib
import subprocess

import pytest

LOCUS = os.environ["LOCUS"]
DEMO = pathlib.Path(__file__).resolve().parents[2] / "examples" / "demo.c"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minimal")

    def run(command):
        return subprocess.run(command, shell=True, cwd=folder, text=True, capture_output=True,
                              stdin=subprocess.DEVNULL, env=dict(os.environ, TERM="xterm"))

    assert run(f"cc -g {DEMO} -o demo && $LOCUS record -o perf.data ./demo").returncode == 0
    return run


def test_no_optional_library_is_linked(shell):
    linked = shell(f"readelf -d {LOCUS}").stdout
    assert "libdw" in linked
    assert not [name for name in ("capstone", "curses", "seccomp", "protobuf") if name in linked]
    assert "ncurses: [ OFF ]" in shell("$LOCUS version --build-options").stdout


def test_on_a_terminal_report_prints_text(shell):
    assert "insertion_sort" in shell("script -qec '$LOCUS --no-pager report' /dev/null").stdout


def test_the_browser_names_the_library_that_it_lacks(shell):
    done = shell("script -qec '$LOCUS --no-pager report --tui' /dev/null")
    assert "built without ncurses" in done.stdout
