"""compatibility.py LOCUS PERF PAGE: rewrites the table that ends PAGE, from both tools' options.

The column "Different" is written by hand, and is kept.
"""
import re
import subprocess
import sys

import tables

HEADING = "| Command | The same | Different | Absent | Only in locus |\n" + "| --- " * 5 + "|\n"
# These take the flags of another command, so their rows have only what differs from its.
BASES = {"c2c record": "record", "mem record": "record", "trace record": "record",
         "mem report": "report", "stat record": "stat"}


def perf_options(perf: str, command: str) -> list[list[str]]:
    """Each option that `perf COMMAND -h` lists, as its letter and its name."""
    words = command.split()
    # perf has options of `mem` before its subcommand, and passes the others on.
    asked = [words, words[:1]] if words[0] == "mem" else [words]
    passes_on = words[0] == "mem" or (words[1:] == ["record"] and words[0] != "stat")
    asked += [words[1:]] if passes_on else []
    text = "".join(subprocess.run([perf, *each, "-h"], text=True, stdout=subprocess.PIPE,
                                  stderr=subprocess.STDOUT, stdin=subprocess.DEVNULL).stdout
                   for each in asked)
    found = re.findall(r"(?m)^ {4}(?:(-\w)(?:, )?| {4})(--[\w-]+)?", text)
    options = [[flag for flag in pair if flag] for pair in dict.fromkeys(found)]
    return [flags for flags in options if flags]


def code(flags: list[str]) -> str:
    return " ".join(f"`{flag}`" for flag in flags)


def cells(command: tables.Command, theirs: list[list[str]], different: str) -> list[list[str]]:
    """The flags that are the same, absent and added."""
    ours = {flag for option in command.options for flag in option.flags + option.opposite}
    known = {flag for flags in theirs for flag in flags}
    changed = set(re.findall(r"`(--?[\w-]+)", different))
    same = ["/".join(flag for flag in flags if flag in ours)
            for flags in theirs if ours & set(flags) and not changed & set(flags)]
    absent = ["/".join(flag for flag in flags if flag not in ours)
              for flags in theirs if set(flags) - ours]
    added = ["/".join(option.flags) for option in command.options
             if not known & set(option.flags + option.opposite)]
    return [same, absent, added]


def main(locus: str, perf: str, page: str) -> None:
    with open(page) as file:
        text, table = file.read().split(HEADING)
    written = dict(re.findall(r"(?m)^\| `([^`]+)` \|[^|]*\| ?([^|]*?) ?\|", table))
    described = tables.read(locus)
    flags = {command.name: cells(command, perf_options(perf, command.name),
                                 written.get(command.name, ""))
             for command in described.commands}
    rows = []
    for name, own in flags.items():
        base = flags[BASES[name]] if name in BASES else [[], [], []]
        same, absent, added = (code([flag for flag in dict.fromkeys(cell) if flag not in shared])
                               for cell, shared in zip(own, base))
        if name in BASES:
            same = f"As `{BASES[name]}`. {same}".strip()
        rows.append(f"| `{name}` | {same} | {written.get(name, '')} | {absent} | {added} |\n")
    rows.append(f"| Other commands | | | {code(described.absent)} | |\n")
    with open(page, "w") as file:
        file.write(text + HEADING + "".join(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
