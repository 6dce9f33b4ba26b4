"""locus probe, and probes given in place."""
import collections
import os
import re
import signal
import subprocess
import time

import pytest

from conftest import LOCUS, PROGRAMS, need, need_root
from tracefs import MOUNT, WITH_TRACEFS, tracing_box

CALLS = {"first": 1, "second": 10, "third": 100, "fourth": 1000, "fifth": 2000}
COMPILERS = ["gcc", "clang"]
IN_PLACE = [["stat"], ["trace"], ["record", "-o", "perf.data"], ["top", "--stdio"]]


@pytest.fixture
def tracer(tmp_path):
    yield from tracing_box(tmp_path)


@pytest.fixture(scope="module")
def built(module_box):
    """For what needs no privilege."""
    module_box.cc("five_sites.c", "app")
    return module_box


def probe(box, *arguments, **options):
    return box.locus("probe", "-x", "app", *arguments, **options)


def test_a_listing_numbers_lines_with_code_and_ends_with_the_function(built):
    heading, *lines = probe(built, "-L", "find").stdout.rstrip().splitlines()
    assert heading == f"<find@{PROGRAMS}/five_sites.c:0>"
    assert lines[2] == " " * 13 + "/* A line with no code. */"
    assert lines[4] == "      4          passes++;"
    assert [line.strip() for line in lines[-2:]] == ["return NULL;", "}"]
    assert probe(built, "-L", "find:4-5").stdout.splitlines()[1:-1] == lines[4:6]
    assert probe(built, "-L", "five_sites.c:28+1").stdout.splitlines()[1].split() == [
        "28", "passes++;"]


def test_variables_and_functions_are_listed(built):
    variables = probe(built, "-V", "find:4").stdout
    assert re.findall(r"@<(\w+)\+", variables) == list(CALLS)
    assert variables.count("struct item*\tat\n") == 5
    assert "\tpasses\n" in probe(built, "-V", "describe", "--externs").stdout
    assert probe(built, "-F", "f* & !*.* & !frame*").stdout.split() == ["fifth", "first", "fourth"]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_members_are_placed_alike_by_every_version_of_dwarf(box, compiler):
    def fetches(version):
        box.cc("five_sites.c", "app", f"-gdwarf-{version}", compiler=compiler)
        return probe(box, "-D", "describe item->state item->next->key items[2].kind").stdout

    assert fetches(2) == fetches(4) == fetches(5)


def test_every_way_to_name_a_line_gives_the_same_sites(built):
    def sites(place):
        return [line.split()[1] for line in probe(built, "-D", place).stdout.splitlines()]

    assert len(sites("find:4")) == 5
    for place in "five_sites.c:28", "find@programs/five_sites.c:4", "find;passes++*", "fin?:4":
        assert sites(place) == sites("find:4")


@pytest.mark.parametrize("text, message", [
    ("describe *item", "follow a pointer with"),
    ("find:2", "nearest lines in find that can be probed: find:0 and find:3"),
    ("five_sites.c:26", "five_sites.c:24 and five_sites.c:27"),
    ("find:29", "past the function's end"),
    ("find%return", "inlined in 5 places and is never called"),
    ("describe+100000", "describe has only"),
    ("first+1", "inside the instruction at first+0"),
    ("nothing", "has no function 'nothing'"),
    ("describe nothing", "no variable 'nothing'"),
    ("describe item->nothing", "no member 'nothing'"),
    ("describe item.key", "write -> before key"),
    ("describe count:string", "pointer to char"),
    ("describe%return count", "gone when the function has returned"),
    ("describe $retval", "needs a probe on FUNC%return"),
    ("9lives=describe", "no valid name"),
])
def test_a_mistake_is_explained(built, text, message):
    done = probe(built, "-D", text, status=None)
    assert done.returncode and message in done.stderr and not done.stdout


def test_without_dwarf_functions_work_and_lines_say_why_not(box):
    box.cc("five_sites.c", "app", "-g0")
    assert probe(box, "-D", "describe%return").stdout.startswith("r:probe_app/describe__return ")
    assert "-g" in probe(box, "-D", "describe:2", status=1).stderr


@pytest.mark.parametrize("compiler", COMPILERS)
def test_an_inlined_line_counts_exactly_at_all_five_sites(tracer, compiler):
    tracer.cc("five_sites.c", "app", compiler=compiler)
    added = probe(tracer, f"{tracer.group}:pass=find:4", "-a", f"{tracer.group}:call=find").stderr
    assert added.count("5 sites") == 2 and all(name in added for name in CALLS)
    tracer.locus("record", "-m", "4M", "-o", "perf.data", "-e", f"{tracer.group}:*", "./app")
    rows = tracer.locus("script", "-i", "perf.data", "-F", "event,ip,sym").stdout.splitlines()
    hits = collections.Counter((row.split(":")[1], row.split()[-1]) for row in rows)
    assert hits == {(event, name): calls * times for name, calls in CALLS.items()
                    for event, times in (("call", 1), ("pass", 3))}


@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2")])
def test_copied_and_scattered_lines_fire_once_for_each_pass(tracer, compiler, level):
    """One event on all marked lines, since the kernel takes long to remove each event."""
    tracer.cc("line_shapes.c", "app", level, compiler=compiler)
    source = (PROGRAMS / "line_shapes.c").read_text().splitlines()
    passes = {number: int(match[1]) for number, line in enumerate(source, 1)
              if (match := re.search(r"passes (\d+) \*/", line))}
    sites = {number: re.findall(r":(0x\w+)", probe(tracer, "-D", f"line_shapes.c:{number}").stdout)
             for number in passes}
    tracer.locus("record", "-o", "perf.data", "-e", "probe:./app:line_shapes.c;*passes*", "./app")
    rows = tracer.locus("script", "-i", "perf.data", "-F", "ip,dso,dsoff").stdout
    hits = collections.Counter(re.findall(r"\+(0x\w+)\)", rows))
    assert {number: sum(hits[site] for site in sites[number]) for number in passes} == passes


@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"),
                                             ("clang", "-O2")])
def test_arguments_have_their_values(tracer, compiler, level):
    tracer.cc("five_sites.c", "app", level, compiler=compiler)
    text = tracer.trace(
        "-e", "probe:./app:describe count text:string item->state item->tag:string "
        "third=item->next->key passes items[2].kind", "./app", 3, "hi")
    assert ('count: -5, text_string: "hi", state: 12, tag: "b", third: 3, passes: 9333, kind: 3)'
            in text)


def test_a_return_probe_has_the_value(tracer):
    tracer.cc("five_sites.c", "app")
    assert "sum: 99)" in tracer.trace("-e", "probe:./app:describe%return sum=$retval:s64", "./app")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names(tracer, compiler):
    tracer.cc("probe_names.cc", "app", compiler=compiler)

    def functions(place):
        return len(probe(tracer, "-D", place).stdout.splitlines())

    assert [functions(place) for place in (
        "add", "Cart::add", "shop::Cart::add(char const*)", "_ZN4shop4Cart3addEi", "weigh",
        "shop::weigh<long>:2", "Cart::operator+=")] == [3, 2, 1, 1, 2, 1, 1]
    assert tracer.counts("app", "Cart::add", "weigh<int>", "probe_names.cc:40") == [3, 8, 4]
    tracer.cc("probe_names.cc", "app", "-O0", compiler=compiler)
    assert "id: 40, grid: 6)" in tracer.trace(
        "-e", "probe:./app:operator+= other.id this->grid[1][2]", "./app")


def test_sdt_markers_with_arguments_and_semaphores(tracer):
    if tracer.run("gcc", "-E", PROGRAMS / "markers.c", status=None).returncode:
        pytest.skip("sys/sdt.h is not installed")
    tracer.cc("markers.c", "app", "-g0")
    assert probe(tracer, "--markers").stdout.split() == ["%sdt_shop:audit", "%sdt_shop:sale"]
    text = tracer.trace("-e", "probe:./app:%shop:*", "./app")
    assert re.findall(r"sdt_shop:(\w+)\(.*?, (.*)\)", text) == [
        ("sale", "arg1: 0, arg2: 900, arg3: 7"), ("sale", "arg1: -1, arg2: 900, arg3: 7"),
        ("sale", "arg1: 1, arg2: 900, arg3: 8"), ("audit", "arg1: 0")]


def test_an_sdt_argument_as_a_string(tracer):
    source = "#include <sys/sdt.h>\nint main(int n, char **v) { STAP_PROBE2(app, up, -n, v[1]); }"
    if tracer.run("gcc", "-O2", "-xc", "-", "-o", "app", input=source, status=None).returncode:
        pytest.skip("sys/sdt.h is not installed")
    text = tracer.trace("-e", "probe:./app:%app:up word=arg2:string arg1", "./app", "hello")
    assert re.search(r'word: "?hello"?, arg1: -2', text)


def test_probes_are_listed_renamed_and_deleted_by_pattern(tracer):
    tracer.cc("five_sites.c", "app")
    group = tracer.group
    assert not probe(tracer, "-q", f"{group}:hit=describe:3", "sum").stderr
    assert "already exists" in probe(tracer, f"{group}:hit=main", status=2).stderr
    probe(tracer, "-f", f"{group}:hit=main")
    probe(tracer, "-n", f"{group}:dry=main")
    listed = tracer.locus("probe", "-l", f"{group}:*").stdout
    assert [" ".join(line.split()) for line in listed.splitlines()] == [
        f"{group}:hit (on describe:3@five_sites.c in {tracer.path}/app with sum)",
        f"{group}:hit_1 (on main@five_sites.c in {tracer.path}/app)"]
    removed = tracer.locus("probe", "-d", f"{group}:*_[0-9]").stderr
    assert removed == f"Removed event: {group}:hit_1\n"
    assert len(tracer.definitions()) == 1
    assert "no probe matches" in tracer.locus("probe", "-d", f"{group}:no", status=1).stderr


def test_adding_is_all_or_nothing(tracer):
    tracer.cc("five_sites.c", "app")
    for second in "nothing", "main %no_such_register":
        probe(tracer, "-a", f"{tracer.group}:a=find:4", "-a", f"{tracer.group}:b={second}",
              status=1)
        assert not tracer.definitions()


def test_a_probe_in_place_follows_children_and_leaves_nothing(tracer):
    tracer.cc("five_sites.c", "my app")
    done = tracer.locus("stat", "-x,", "-e", "probe:./my app:describe", "sh", "-c",
                        "'./my app'; './my app'")
    assert done.stderr.startswith("2,,probe_my:describe,")
    tracer.cc("five_sites.c", "app")
    tracer.locus("stat", "-e", "probe:./app:main", "./no-such-program", status=None)
    assert not tracer.definitions()


@pytest.mark.parametrize("command", IN_PLACE)
def test_each_command_takes_a_probe_in_place_and_passes_on_its_warnings(tracer, command):
    tracer.cc("five_sites.c", "app")
    libc = re.search(r"/\S+/libc\.so\S+", tracer.run("ldd", "app").stdout)[0]
    done = tracer.locus(*command, "-e", f"probe:{libc}:strlen", "./app")
    assert "only chooses an implementation" in done.stderr


@pytest.mark.parametrize("command", IN_PLACE)
def test_a_probe_in_place_is_gone_after_kill_9(tracer, command):
    tracer.cc("five_sites.c", "app")
    with tracer.start_locus(*command, "-e", "probe:./app:find:4", "sh", "-c", "echo; exec cat",
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            start_new_session=True) as running:
        running.stdout.readline()
        assert len(tracer.definitions()) == 5
        os.killpg(running.pid, signal.SIGKILL)
    deadline = time.monotonic() + 120
    while tracer.definitions():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_probe_that_outlived_its_janitor_is_removed_by_the_next_run(tracer):
    tracer.cc("five_sites.c", "app")
    no_process = 99999999
    group = f"locus_{os.stat('/proc/self/ns/pid').st_ino:x}_{no_process}_{tracer.group}"
    probe(tracer, f"{group}:orphan=main")
    assert tracer.counts("app", "main") == [1]
    assert not tracer.definitions()


def test_a_uprobe_that_ftrace_holds_is_explained(tracer):
    tracer.cc("five_sites.c", "app")
    probe(tracer, f"{tracer.group}:held=main")
    switch = f"/sys/kernel/tracing/events/{tracer.group}/held/enable"
    done = tracer.run(*WITH_TRACEFS, "sh", "-c", f"""trap 'echo 0 >{switch}' EXIT; echo 1 >{switch}
                      $LOCUS stat -e {tracer.group}:held ./app""", status=1)
    assert "ftrace has this uprobe enabled" in done.stderr


def test_missing_tracefs_and_privileges_get_the_command_that_mends_them(box):
    need("unshare", "setpriv")
    need_root("to mount and to change user")
    hide = "mount -t tmpfs none /sys/kernel/tracing; mount -t tmpfs none /sys/kernel/debug || true"
    if box.run("unshare", "-m", "sh", "-ec", f"{MOUNT}; {hide}", status=None).returncode:
        pytest.skip("cannot mount")
    for command in "probe -l", "trace true", "list tracepoint", f"stat -e probe:{LOCUS}:main true":
        done = box.run("unshare", "-m", "sh", "-c", f"{hide}; $LOCUS {command}", status=1)
        assert "sudo mount -t tracefs nodev /sys/kernel/tracing" in done.stderr
    with open(LOCUS, "rb") as program:
        done = box.run("unshare", "-m", "sh", "-c", f"{MOUNT}; exec setpriv --reuid=65534 "
                       f"--regid=65534 --clear-groups /proc/self/fd/{program.fileno()} trace true",
                       pass_fds=[program.fileno()], status=None)
    assert done.returncode == 0 or "sudo " in done.stderr
