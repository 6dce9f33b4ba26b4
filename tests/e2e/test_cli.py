"""What every command shares: help, suggestions, the pager, pipes, the manual and completion."""
import json
import os
import pty
import subprocess
import sys

import pytest

from conftest import LOCUS, ROOT, need, need_perf_events


@pytest.fixture(scope="module")
def commands(module_box):
    return json.loads(module_box.locus("help", "--json").stdout)["commands"]


@pytest.fixture(scope="module")
def manual(module_box):
    module_box.run(sys.executable, "-B", ROOT / "tools/manual/install.py", LOCUS, "man", "share",
                   env=dict(module_box.env, MESON_INSTALL_PREFIX=str(module_box.path), DESTDIR=""))
    return module_box.path


@pytest.fixture(scope="module")
def recording(module_box):
    need_perf_events()
    module_box.cc(ROOT / "examples/demo.c", "demo", "-O0")
    module_box.locus("record", "-g", "-o", "perf.data", "./demo")
    return module_box.path / "perf.data"


def test_help_is_short_and_ends_with_examples(box, commands):
    overview = box.locus("help").stdout
    for command in commands:
        assert f"\n  {command['name']} " in overview
        text = box.locus(*command["name"].split(), "--help").stdout
        assert "locus" in text.split("\nExamples:\n")[1]
        assert len(text.splitlines()) <= 130, command["name"]
        assert max(map(len, text.splitlines())) <= 100, command["name"]
    assert box.locus("help", "report").stdout == box.locus("report", "-h").stdout


@pytest.mark.parametrize("words, message", [
    ("reprot", "Did you mean `locus report`?"),
    ("report --stido", "Did you mean --stdio?"),
    ("kmem record", "kmem is a command of perf's that locus does not have"),
    ("c2c reprot", "Did you mean `locus c2c report`?"),
    ("--verison", "Did you mean --version?"),
    ("flame -o x.png true", "not a .png file"),
    ("diff --flame x.PDF a b", "not a .pdf file"),
    ("mem", "mem needs a subcommand"),
    ("report --\x1b[2J", r"--\x1b[2J"),
])
def test_a_mistake_is_explained(box, words, message):
    assert message in box.locus(*words.split(), status=2).stderr


def test_options_may_stand_before_a_subcommand(box):
    assert box.locus("mem", "-i", "x", "rep", "--help").stdout.startswith("Usage: locus mem report")


def test_a_closed_pipe_ends_quietly(box, recording):
    read_end, write_end = os.pipe()
    os.close(read_end)
    script = box.start(LOCUS, "script", "-i", recording, stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert b"pipe" not in script.communicate()[1]
    assert script.returncode == 0


def test_only_a_terminal_gets_the_pager(box):
    env = dict(box.env, PERF_PAGER="cat >paged")
    text = box.locus("help", env=env).stdout
    assert not (box.path / "paged").exists()
    ours, theirs = pty.openpty()
    assert box.start(LOCUS, "help", env=env, stdout=theirs).wait() == 0
    os.close(ours)
    os.close(theirs)
    assert (box.path / "paged").read_text() == text


def test_a_link_named_perf_serves_tools_that_run_perf(box, recording):
    (box.path / "perf").symlink_to(LOCUS)
    assert box.run("./perf", "--version").stdout.startswith("perf version 7.")
    box.run("./perf", "record", "-q", "-F 99", "-g", "-o", "as-0x-does.data", "--", "true")
    assert "insertion_sort" in box.run("./perf", "--no-pager", "script", "-i", recording).stdout


def test_man_pages_have_every_option_and_no_warning(box, manual, commands):
    need("groff")
    for command in commands:
        page = manual / f"man/man1/locus-{command['name'].split()[0]}.1"
        done = box.run("groff", "-man", "-ww", "-Tascii", "-P-cbou", page)
        assert done.stderr == ""
        assert all(f"--{option['name']}" in done.stdout
                   for option in command["options"] if option["name"])


@pytest.mark.parametrize("line, offered", [
    ("locus rec", "record"),
    ("locus report --no-chi", "--no-children"),
    ("locus mem rep", "report"),
    ("locus mem record --outp", "--output"),
    ("locus record -- ls --outp", ""),
])
def test_bash_completes(box, manual, line, offered):
    done = box.run("bash", "-c", f"""source {manual}/share/bash-completion/completions/locus
        COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}
        _locus; echo ${{COMPREPLY[*]}}""")
    assert done.stdout.strip() == offered


def test_zsh_reads_its_completion(box, manual):
    need("zsh")
    box.run("zsh", "-n", manual / "share/zsh/site-functions/_locus")


def test_doctor_gives_a_fix_for_each_limit(box):
    need_perf_events()
    lines = box.locus("doctor").stdout.splitlines()
    assert lines[0].split()[:4] == ["ok", "your", "own", "programs"]
    for topic in "hardware counters", "kptr_restrict", "locked memory", "tracefs", "debug symbols":
        assert any(topic in line for line in lines), topic
    for line, following in zip(lines, [*lines[1:], ""]):
        assert line.startswith("limited") == following.lstrip().startswith("Fix: ")
