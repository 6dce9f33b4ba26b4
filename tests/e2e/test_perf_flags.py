"""Each flag of perf's works, is accepted for having no effect, or is refused with advice."""
import json
import re
import sys

import pytest
from conftest import LOCUS, ROOT, need, need_perf_events

sys.path.append(str(ROOT / "tools" / "manual"))
import tables  # noqa: E402


@pytest.fixture(scope="module")
def commands():
    return {command.name: command for command in tables.read(LOCUS).commands}


def test_no_flag_of_the_installed_perf_is_forgotten(box):
    need("perf")
    version = re.search(r"(\d+)\.(\d+)", box.run("perf", "version").stdout)
    if not (6, 1) <= (int(version[1]), int(version[2])) <= (7, 2):
        pytest.skip("the tables follow perf 6.1 to 7.2")
    (box.path / "perf.md").write_text("Written by hand.\n\n## Absent commands\n\nOut of date.\n")
    box.run(sys.executable, "-B", ROOT / "tools/manual/compatibility.py", LOCUS, "perf", "perf.md")
    page = (box.path / "perf.md").read_text()
    assert page.startswith("Written by hand.") and "Out of" not in page and "`--topdown`" in page


def test_each_refusal_names_the_flag_and_gives_its_advice(box, commands):
    for name, command in commands.items():
        for flags, advice in command.flags_of_perf(accepted=False):
            flag = flags[-1].split("/")[0]
            message = box.locus(*name.split(), flag, status=2).stderr
            assert f"{flag} is an option of perf's" in message and advice in message


def test_advice_names_only_commands_and_flags_that_exist(commands):
    advice = [entry.advice for command in commands.values() for entry in command.perf_flags]
    for line in re.findall(r"`locus ([^`|]+)", " ".join([*advice,
                                                         *tables.read(LOCUS).absent.values()])):
        words = line.split()
        command = commands.get(" ".join(words[:2])) or commands[words[0]]
        assert {word for word in words if re.match("--?[a-zA-Z]", word)} <= command.own_flags()


@pytest.mark.parametrize("words, advice", [
    ("lock report", "`locus lock contention`"),
    ("sched map", "`locus sched timehist`"),
    ("script report flamegraph", "`locus flame`"),
    ("--debug verbose=2 report", "Give -v after the command"),
])
def test_absent_subcommands_and_global_options_have_advice(box, words, advice):
    assert advice in box.locus(*words.split(), status=2).stderr


def test_flags_without_effect_change_nothing(box):
    need_perf_events()
    box.locus("record", "--aio", "--affinity", "cpu", "--threads=core", "-e", "faults:u", "-c", 1,
              "-o", "perf.data", "true")
    assert box.locus("report", "-m", "--objdump", "none", "--demangle-kernel").stdout == box.locus(
        "report").stdout


def test_conversion_keeps_to_a_range_of_time(box):
    need_perf_events()
    box.locus("record", "-e", "faults:u", "-c", 1, "-o", "perf.data", "true")

    def times(*flags):
        text = box.locus("data", "convert", "--to-json", "-", *flags).stdout
        return [sample["timestamp"] for sample in json.loads(text)["samples"]]

    every = times()
    assert times("--time", f"{every[5] // 10**9}.{every[5] % 10**9:09},") == every[5:]


def test_stat_clears_the_screen_before_each_interval(box):
    need_perf_events()
    text = box.locus("stat", "-e", "faults", "-I", 10, "--interval-count", 2,
                     "--interval-clear", "sleep", 60, status=None).stderr
    assert [screen.count("counts") for screen in text.split("\x1b[H\x1b[2J")] == [0, 1, 1]
