"""Node.js with no flag for profilers: the one on the PATH, and those from conda-forge."""
import collections
import re
import shutil

import pytest

from conftest import PROGRAMS, need, need_perf_events, need_root
from live_runtimes import (CONDA, CONTAINER, child_of, folded_stacks, kill_once_it_shows,
                           record_while_it_works, running, share, unread_runtimes)

PAIRS = PROGRAMS / "pairs.js"
OTHER_NODES = {path.parts[-3]: path for path in sorted(CONDA.glob("nodejs-*/bin/node"))}
# The flags of each tier, and the turns of the inner loop. With few, prologues take much time.
TIERS = {
    "interpreted": (["--jitless"], 1000),
    "baseline": (["--always-sparkplug", "--no-opt"], 1000),
    "baseline-calls": (["--always-sparkplug", "--no-opt"], 2),
    "maglev": (["--maglev", "--no-turbofan"], 1000),
    "inlined": ([], 1000),
    "optimised-calls": (["--no-turbo-inlining"], 2),
    "moving": (["--expose-gc", "--compact-on-every-full-gc", "--single-threaded-gc"], 1000),
}
# From Node.js 24, Maglev's code has lines and inlined frames only at its calls.
NO_POSITIONS = "--no-maglev-inlining"


@pytest.fixture(autouse=True)
def has_node():
    need("node")
    need_perf_events()


@pytest.fixture(params=["node", *OTHER_NODES])
def node(request):
    return OTHER_NODES.get(request.param, "node")


def assert_pairs(stacks, least=0.8, whole=0.97):
    inner = share(stacks, "inner_")
    assert share(stacks, r"^[^[]*;größe_数;round;outer_(\d);inner_\1(;|$)") >= whole * inner
    assert share(stacks, r"inner_(\d).*_(?!\1)\d;|outer_(\d).*(inner|outer)_(?!\2)\d\b") <= 0.002
    assert share(stacks, "round") >= least


def work_of(box):
    """The stacks of the main thread from the script on, without the names of stripped code."""
    return [(re.sub(r"\[unnamed@\w+\]", "unnamed", stack), count)
            for stack, count in folded_stacks(box) if "größe_数" in stack]


def flags_of(box, node, tier):
    major = int(box.run(node, "-p", "parseInt(process.versions.node)").stdout)
    if tier == "maglev" and major < 22:
        pytest.skip("Node.js has Maglev from version 22")
    if tier == "maglev" and major >= 24:
        return [*TIERS[tier][0], NO_POSITIONS]
    return TIERS[tier][0] + ["--no-maglev"] * (tier != "maglev" and major >= 22)


@pytest.mark.parametrize("tier", TIERS)
def test_frames_and_lines_in_each_tier(box, node, tier):
    flags, turns = flags_of(box, node, tier), TIERS[tier][1]
    box.locus("record", "-g", "-F", "1000", "-o", "perf.data", node, *flags, PAIRS, 0.6, turns)
    stacks = work_of(box)
    assert sum(count for _, count in stacks) > 200
    assert share(stacks, "inner_") > 0.1
    if tier == "moving":
        # Code that moves before a starved recorder has read it gets a reason, not a name.
        assert_pairs(stacks, least=0.1, whole=0.75)
    else:
        assert_pairs(stacks, least=0.8)

    script = box.locus("script", "-i", "perf.data", "-F", "ip,sym,srcline").stdout
    lines = collections.defaultdict(collections.Counter)
    for name, line in re.findall(r" (\w+)\n +\S*pairs\.js:([1-9]\d*)", script):
        lines[name][int(line)] += 1
    assert set(lines["inner_1"]) <= {6, 7, 8, 9} and set(lines["outer_1"]) <= {13, 14, 15}
    hottest = {"inner_0": 3, "inner_1": 7, "outer_0": 11, "round": 17}
    for name, line in hottest.items() if NO_POSITIONS not in flags else ():
        assert lines[name].most_common(1)[0][0] == line, (name, lines[name])


@pytest.mark.parametrize("flags", [[], ["--maglev", "--no-turbofan"]], ids=["all", "maglev"])
def test_calls_from_inlined_and_abandoned_code(box, node, flags):
    if flags:
        flags_of(box, node, "maglev")
    box.locus("record", "-g", "-F", "1000", "-o", "perf.data", node, "--allow-natives-syntax",
              *flags, PROGRAMS / "abandoned.js")
    script = box.locus("script", "-i", "perf.data", "-F", "ip,sym,srcline").stdout
    stacks = [re.findall(r" (\w+)\n +\S*abandoned\.js:(\d+)", sample)
              for sample in script.split("\n\n")]
    callers = collections.Counter(tuple(stack[1:4]) for stack in stacks
                                  if stack and stack[0][0] == "burn")
    right = callers[("first", "10"), ("middle", "16"), ("outer", "19")]
    assert right > 100 and right >= 0.99 * sum(callers.values()), callers


@pytest.mark.parametrize("tier", ["optimised-calls", "baseline"])
def test_a_function_is_one_row_without_stacks(box, node, tier):
    with running(box, node, *flags_of(box, node, tier), PAIRS, 100) as process:
        record_while_it_works(box, process.pid)
    report = box.locus("report", "-i", "perf.data", "--stdio", "--sort", "dso,sym").stdout
    rows = re.findall(r"([\d.]+)% +(\S+) +\[\.\] (inner_\d)", report)
    assert sorted(row[1:] for row in rows) == [("pairs.js", "inner_0"), ("pairs.js", "inner_1")]
    assert sum(float(row[0]) for row in rows) > 10


def test_attached_and_read_by_perf(box):
    with running(box, "node", PAIRS, 100) as process:
        record_while_it_works(box, process.pid, "-g")
        assert "has a runtime that can be read" in box.locus("doctor", "-p", process.pid).stdout
    assert_pairs(work_of(box))
    assert share(folded_stacks(box), "inner_") > 0.8 and not unread_runtimes(box)
    need("perf")
    assert "node::Start" in box.run("perf", "script", "-i", "perf.data").stdout


def test_worker_threads_have_heaps_of_their_own(box):
    start = f"for (const _ of [1, 2]) new worker_threads.Worker('{PAIRS}', {{argv: [0.8]}})"
    box.locus("record", "-g", "-F", "1000", "-o", "perf.data", "--", "node", "-e", start)
    assert share(folded_stacks(box), "inner_") > 0.3
    assert_pairs(work_of(box))


def test_in_a_container(box):
    need_root("namespaces")
    with running(box, *CONTAINER, "node", PAIRS, 100) as process:
        record_while_it_works(box, child_of(process.pid), "-g")
    assert_pairs(work_of(box))


def test_names_survive_a_killed_recorder(box):
    with running(box, "node", PAIRS, 100) as process:
        record_while_it_works(box, process.pid, "-g", stop=kill_once_it_shows(box, "inner_1"))
    assert_pairs(work_of(box))


def test_an_unknown_version_gets_a_notice_and_no_names(box):
    source = """volatile int v8dbg_SmiTag, major asm("_ZN2v88internal7Version6major_E") = 99;
        int main(void) { for (volatile long i = 0; i < 100000000; i++); }"""
    need("gcc")
    box.run("gcc", "-rdynamic", "-x", "c", "-", "-o", "future", input=source)
    box.locus("record", "-g", "-o", "perf.data", "./future")
    [notice] = unread_runtimes(box)
    assert (notice["runtime"], notice["reason"], notice["detail"]) == (
        "Node.js", "runtime-version", "V8 99.0")
    assert "--perf-prof" in notice["fix"]


def test_doctor_as_another_user(box):
    need_root("to be another user")
    need("setpriv")
    with running(box, "node", PAIRS, 100) as process, open(shutil.which(box.env["LOCUS"])) as tool:
        text = box.run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                       f"/proc/self/fd/{tool.fileno()}", "doctor", "-p", process.pid,
                       pass_fds=[tool.fileno()], status=None).stdout
    assert re.search(r"runtime-refused.*\n +Fix: Record as root", text)
