"""locus stat and locus list."""
import json
import re
import subprocess

import pytest

from conftest import LOCUS, need, need_perf_events

PAGES, START_UP = 2000, 500


@pytest.fixture(scope="module")
def box(module_box):
    need_perf_events()
    module_box.cc("touch_pages.c", "touch")
    module_box.env["LC_ALL"] = "C"
    return module_box


def rows(box, *arguments, **options):
    box.locus("stat", "-x;", "-o", "counts", *arguments, **options)
    return [line.split(";") for line in (box.path / "counts").read_text().splitlines()[2:]]


def test_the_table_has_counts_ratios_and_times(box):
    text = box.locus("stat", "./touch", PAGES).stderr
    assert f" Performance counter stats for './touch {PAGES}':\n" in text
    assert re.search(r"\d\.\d\d msec task-clock\S* +# +[\d.]+ CPUs utilized", text)
    assert PAGES <= int(re.search(r"(\d+) +page-faults\S* +# +[\d.]+ [KM]?/sec", text)[1]) < (
        PAGES + START_UP)
    assert re.search(r"(\d|<not supported>|<not counted>) +\S*cycles", text)
    assert re.search(r"\d\.\d{9} seconds time elapsed", text)


def test_children_count_unless_told_not_to_and_the_status_is_kept(box):
    command = ["sh", "-c", f"./touch {PAGES}; ./touch {PAGES}; exit 7"]
    assert int(rows(box, "-e", "faults", *command, status=7)[0][0]) >= 2 * PAGES
    assert int(rows(box, "-i", "-e", "faults", *command, status=7)[0][0]) < PAGES


def test_a_group_in_json(box):
    box.locus("stat", "-j", "-o", "counts", "-e", "{faults:u,minor-faults:u},duration_time",
              "./touch", PAGES)
    counts = [json.loads(line) for line in (box.path / "counts").read_text().splitlines()]
    assert [count["event"].split(":")[0] for count in counts] == [
        "faults", "minor-faults", "duration_time"]
    assert all(PAGES <= float(count["counter-value"]) < PAGES + START_UP for count in counts[:2])
    assert counts[2]["unit"] == "ns" and float(counts[2]["counter-value"]) > 0


def test_repeats_give_the_mean_and_its_spread(box):
    """The runs touch 1, 2 and 3 times the pages, whose mean has an error of 29%."""
    (row,) = rows(box, "-r", 3, "--pre", "echo >>runs", "-e", "faults", "sh", "-c",
                  f"exec ./touch $(($(wc -l <runs) * {4 * PAGES}))")
    assert 8 * PAGES <= int(row[0]) < 8 * PAGES + 2 * START_UP
    assert 25 < float(row[3].rstrip("%")) < 30


def test_each_run_has_the_callers_limit_on_descriptors(box):
    done = box.sh("ulimit -Sn 40; $LOCUS stat -r 2 --post 'ulimit -n' -e cs sh -c 'ulimit -n'")
    assert done.stdout.split() == ["40"] * 4


def test_the_tool_events_take_modifiers(box):
    counts = rows(box, "-e", "duration_time:u,{user_time:u,faults:u}", "true")
    assert [row[1:3] for row in counts] == [
        ["ns", "duration_time:u"], ["ns", "user_time:u"], ["", "faults:u"]]


def test_intervals_add_up_to_the_whole(box):
    intervals = rows(box, "-I", 10, "-e", "faults", "sh", "-c", f"sleep 0.1; exec ./touch {PAGES}")
    times = [float(row[0]) for row in intervals]
    assert times == sorted(times)
    assert PAGES <= sum(int(row[1]) for row in intervals if row[1].isdigit()) < PAGES + 3 * START_UP


def test_limits_end_the_command(box):
    assert len(rows(box, "-I", 10, "--interval-count", 3, "-e", "cs", "sleep", 1000)) == 3
    assert len(rows(box, "--timeout", 10, "-e", "cs", "sleep", 1000)) == 1


def test_a_running_process_is_counted_until_it_ends(box):
    with box.start("./touch", PAGES, "wait", stdin=subprocess.PIPE) as target:
        with box.start(LOCUS, "stat", "--per-thread", "-x;", "-I", 20, "--log-fd", 1,
                       "-e", "faults", "-p", target.pid, stdout=subprocess.PIPE, text=True) as stat:
            lines = [stat.stdout.readline()]
            target.stdin.close()
            lines += stat.stdout.readlines()
    fields = [line.split(";") for line in lines]
    assert {row[1] for row in fields} == {f"touch-{target.pid}"}
    assert PAGES <= sum(int(row[2]) for row in fields if row[2].isdigit()) < PAGES + START_UP


def test_the_summary_is_the_sum_of_the_intervals(box):
    *intervals, summary = rows(box, "-I", 10, "--summary", "-e", "faults", "sh", "-c",
                               f"sleep 0.05; exec ./touch {PAGES}")
    assert summary[0] == "summary" and len(intervals) > 1
    assert int(summary[1]) == sum(int(row[1]) for row in intervals if row[1].isdigit())


def test_only_the_metrics(box):
    flags = ["--metric-only", "-e", "task-clock,faults,duration_time", "./touch", PAGES]
    titles, values = rows(box, *flags)
    assert titles[0].endswith("CPUs utilized") and re.fullmatch("faults(:u)?/sec", titles[1])
    assert len(values) == len(titles) == 3 and float(values[1]) > PAGES
    assert list(json.loads(box.locus("stat", "-j", *flags).stderr.splitlines()[-1])) == titles[:2]


@pytest.mark.parametrize("channel", ["fifo:control,ack", "fd:7,8"])
def test_a_controller_enables_and_disables_counting(box, channel):
    script = f"""tell() {{ echo "$@" > control; read -r _ < ack; }}
        ./touch {4 * PAGES}; tell ping; tell enable; tell disable cs:u; ./touch {PAGES}
        tell disable; ./touch {4 * PAGES}; tell stop; exec sleep 1000"""
    box.sh("rm -f control ack; mkfifo control ack; exec 7<>control 8<>ack; $LOCUS stat -x,"
           f" -o counts -D -1 --control {channel} -e faults,cs:u bash -c '{script}'")
    faults = (box.path / "counts").read_text().splitlines()[2]
    assert PAGES <= int(faults.split(",")[0]) < PAGES + START_UP


@pytest.mark.parametrize("flags", [[], ["-I", 10]])
@pytest.mark.parametrize("output", ["kept.data", "-"])
def test_report_prints_what_record_counted(box, flags, output):
    counted = box.locus("stat", "record", "-o", output, "-x;", *flags, "-e",
                        "task-clock:u,faults:u,duration_time:u,cycles:u", "sh", "-c",
                        f"sleep 0.02; ./touch {PAGES}", text=False)
    again = box.locus("stat", "report", "-x;", "-i", output, input=counted.stdout, text=False)
    assert again.stderr == counted.stderr and b"faults:u" in again.stderr


@pytest.mark.parametrize("writer, reader", [("perf", LOCUS), (LOCUS, "perf")],
                         ids=["from perf", "to perf"])
def test_perf_and_locus_read_each_others_counts(box, writer, reader):
    need("perf")
    counted = box.run(writer, "stat", "record", "-o", "kept.data", "-e", "task-clock:u,faults:u",
                      "./touch", PAGES).stderr
    again = box.run(reader, "stat", "report", "-i", "kept.data").stderr
    pattern = r"([\d.]+) +(?:msec)? +(?:task-clock|faults):u"
    assert re.findall(pattern, again) == re.findall(pattern, counted) != []


@pytest.mark.parametrize("arguments", [
    "-x, -j true", "-A true", "-r2 -I10 true", "--table true", "-e cs record true", "-D -1 true",
    "record -r2 true", "--control pipe:x true", "--per-die --per-node -a", "-e intel_pt// true"])
def test_options_that_do_not_go_together_are_refused(box, arguments):
    assert box.locus("stat", *arguments.split(), status=2).stderr


def test_list_shows_only_what_can_be_counted(box):
    names = box.locus("list", "--raw-dump", "hw", "sw", "cache").stdout.split()
    assert {"cpu-clock", "page-faults", "duration_time"} <= set(names)
    assert "<not supported>" not in {row[0] for row in rows(box, "-e", ",".join(names), "true")}


def test_list_takes_patterns(box):
    assert box.locus("list", "m??or-faults").stdout.split() == [
        "major-faults", "[Software", "event]", "minor-faults", "[Software", "event]"]
    assert {"EventName": "page-faults", "EventAlias": "faults", "EventType": "Software event"} in (
        json.loads(box.locus("list", "-j", "faults").stdout))
