"""The browser of report and top, driven in tmux; and top's text."""
import re
import shlex
import time

import pytest

from conftest import LOCUS, need, need_perf_events
from made_up import HOSTILE, WIDE, Program, Sample

PATIENCE = 60
SAMPLES = [Sample(("main", "alpha", "beta"), 40), Sample(("main", "alpha", "delta"), 25),
           Sample(("main", "beta"), 20, tid=4000002), Sample((0x5000,), 8), Sample((WIDE,), 5),
           Sample((HOSTILE,), 2), Sample(("omega",), 3, event="page-faults")]


class Terminal:
    """Runs a command in a tmux server of its own, and then says how it left the terminal."""

    def __init__(self, box):
        need("tmux")
        self.box = box

    def tmux(self, *arguments, **options):
        return self.box.run("tmux", "-u", "-f", "/dev/null", "-S", "tmux", *arguments, **options)

    def start(self, *arguments, env="", width=100):
        command = shlex.join([LOCUS, *map(str, arguments)])
        script = (f"trap : INT; modes=$(stty -g); LC_ALL=C.UTF-8 {env} "
                  f"sh -c 'echo $$ >pid; exec \"$@\"' sh {command}"
                  "; status=$?; [ $modes = $(stty -g) ] && echo restored $status; read line")
        self.tmux("new-session", "-d", "-x", width, "-y", 30, "sh", "-c", script)

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags).stdout

    def expect(self, pattern, absent=None):
        deadline = time.monotonic() + PATIENCE
        while True:
            screen = self.screen()
            is_gone = not absent or not re.search(absent, screen, re.M)
            if is_gone and re.search(pattern, screen, re.M):
                return screen
            assert time.monotonic() < deadline, f"no {pattern!r} in:\n{screen}"
            time.sleep(0.02)

    def press(self, keys, pattern, absent=None):
        self.tmux("send-keys", *keys.split())
        return self.expect(pattern, absent)

    def expect_restored(self, status=0):
        self.expect(f"restored {status}")
        assert self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}").stdout == "01\n"


@pytest.fixture
def terminal(box):
    made = Terminal(box)
    yield made
    made.tmux("kill-server", status=None)


@pytest.fixture(scope="module")
def recording(module_box):
    return module_box.path / Program(module_box).write("perf.data", SAMPLES)


@pytest.fixture
def browser(terminal, recording):
    terminal.start("report", "-i", recording)
    terminal.expect(r"^\+ +65\.00% +0\.00% +one +names +\[\.\] main")
    return terminal


def test_callees_and_callers_unfold(browser):
    browser.press("Enter", r"^- .*main\n +\+ 65\.00% alpha\n\+")
    browser.press("Down +", r"- 65\.00% alpha\n +40\.00% beta\n +25\.00% delta\n")
    browser.press("C", r"^\+ .*main", absent="^-")
    browser.press("Down Down c e", r"^- .*beta\n +- 40\.00% alpha\n +main\n")
    browser.press("P", "saved in perf.hist.0")
    assert "40.00% alpha" in (browser.box.path / "perf.hist.0").read_text()
    browser.tmux("send-keys", "q")
    browser.expect_restored()


def test_search_zoom_sort_and_events(browser):
    browser.press("/ bet Enter", "^Search: bet", absent="main")
    browser.press("Escape", "main", absent="Search")
    browser.press("s sym Enter Home", r"85\.00% +0\.00% +\[\.\] main")
    browser.press("t", r"65\.00% +one \(4000001\)\n +20\.00% +two \(4000002\)")
    browser.press("Down Enter", r"^Thread: two \(4000002\)", absent="alpha")
    browser.press("F", r"100\.00% +0\.00% +\[\.\] main")
    browser.press("t d", "^Object: names", absent="0x0")
    browser.press("Tab", r"page-faults.*\(2 of 2\)(.*\n)+.*omega", absent="main")
    browser.press("s cpu Enter", "start again with --sort cpu")


def test_annotation_explanation_and_help(browser):
    browser.press("/ beta Enter a", r"^beta .*names(.*\n)+ +100\.00 :")
    browser.press("?", "go to the hottest instruction")
    browser.press("q q / 5000 Enter x", r"Why: no-mapping(.*\n)+Fix: ")
    browser.press("q ?", "annotate this function")


def test_a_function_lists_its_samples(browser):
    browser.press("/ alpha Enter r", r"^2 samples in alpha\none 4000001 1\.0+: 40 cpu-clock\S*\n"
                                     r".* beta\+0x4 \(names\)\n.* alpha\+0x4 .*\n.* main\+0x4 ")
    browser.press("q / 5000 Enter r", "choose the line of a function")


def test_a_digit_sorts_by_an_event_of_the_group(terminal, recording):
    terminal.start("report", "-i", recording, "--group", "--no-children", "-s", "sym")
    terminal.expect(r"Symbol\n.* 60\.00% +0\.00% +\[\.\] beta")
    terminal.press("1", r"'page-faults.*\n.*Symbol\n.*100\.00% +0\.00% +\[\.\] omega")
    terminal.press("a", r"^omega .*names")
    terminal.press("q 2", "the events here are 0 to 1")
    terminal.press("0", r"Symbol\n.* 60\.00% +0\.00% +\[\.\] beta")


def test_zooming_into_a_socket(terminal):
    samples = [Sample(("alpha",), 50, cpu=2), Sample(("beta",), 25), Sample(("delta",), 25, cpu=3)]
    Program(terminal.box).write("perf.data", samples, sockets=["0-1", "2-3"])
    terminal.start("report", "--no-children", "-s", "cpu,sym")
    terminal.expect("beta")
    terminal.press("S", r"^Socket of CPUs 2-3(.*\n)+.*50\.00%.*alpha\n.*delta", absent="beta")
    terminal.press("F", r"66\.67%.*alpha")
    terminal.press("s sym Enter", "keep cpu among the keys")
    terminal.press("Escape", "beta", absent="Socket")
    terminal.press("s sym Enter S", "this line has no CPU")


def test_wide_and_hostile_names_in_a_narrow_window_without_colour(terminal, recording):
    terminal.start("report", "-i", recording, "--no-children", "-s", "sym,comm", env="NO_COLOR=1",
                   width=60)
    terminal.expect(r"\[\.\] 計算する {12}one\n.*evil\\x1b\[2J\|name {4}one")
    assert not re.search(r"\033\[([\d;]*;)?[34][0-7][;m]", terminal.screen("-e"))
    terminal.tmux("resize-window", "-x", 3, "-y", 2)
    terminal.press("End", r"\A.{1,3}\n.{1,3}\n\Z")
    terminal.tmux("resize-window", "-x", 26, "-y", 12)
    terminal.press("Home", r"\[\.\] 計 +one")


@pytest.mark.parametrize("signal, status", [("TERM", 0), ("ABRT", 134)])
def test_a_signal_leaves_the_terminal_as_it_was(browser, signal, status):
    browser.box.sh(f"kill -{signal} $(cat pid)")
    browser.expect_restored(status)


def test_an_unknown_terminal_gets_text(terminal, recording):
    # ncurses leaks a block of its own when it cannot start.
    terminal.start("report", "-i", recording, "-g", "none", "-S", "omega",
                   env="TERM=unheard-of PAGER=cat ASAN_OPTIONS=detect_leaks=0")
    terminal.expect("restored 0")
    assert "# Samples: 1 " in terminal.screen()


@pytest.fixture
def worker(box):
    need_perf_events()
    process = box.start(box.cc("report_work.c", "work", "-O0", "-pthread"))
    yield process
    process.kill()
    process.wait()


def test_top_zooms_annotates_pauses_and_outlives_its_target(terminal, worker):
    terminal.start("top", "-e", "cpu-clock:u", "--call-graph", "fp", "--no-children",
                   "-d", "0.1", "-p", worker.pid)
    terminal.expect(r"Symbol\n\+ .* work +\[\.\] leaf")
    terminal.press("Enter", r"% descend")
    terminal.press("a", "the hot line")
    terminal.press("q p", "^Paused")
    # Lines arrive one by one from the top, so a prompt on the last shows that all have.
    paused = terminal.press("/", "^Search: _$")
    time.sleep(0.3)
    assert terminal.screen() == paused
    terminal.press("Escape", "^Paused", absent="Search")
    terminal.press("p t", r"\A(Thread: |Zoom into which.*\n.*)(first|second)")
    terminal.press("Enter", "^Thread: (first|second)")
    worker.kill()
    worker.wait()
    terminal.expect("^Ended")
    terminal.tmux("send-keys", "C-c")
    terminal.expect_restored()


def test_top_prints_tables_from_its_threads(box, worker):
    text = box.locus("top", "-e", "cpu-clock:u", "-d", "0.1", "--iterations", 3, "-E", 1, "-s",
                     "sym", "-p", worker.pid).stdout
    assert re.findall(r"^ +[\d.]+% +\[\.\] (\w+)", text, re.M) == ["leaf"] * 3
