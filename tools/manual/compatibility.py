"""compatibility.py LOCUS PERF PAGE: compares the flags of the two, and rewrites the end of PAGE.

It fails if a flag of PERF's is neither taken, nor accepted, nor refused with advice.
"""
import re
import subprocess
import sys
import textwrap

import tables

HEADING = "## Absent commands\n"
# These share the flags of another command, so only what they add to its is listed.
BASES = {"c2c record": "record", "lock record": "record", "mem record": "record",
         "sched record": "record", "trace record": "record", "mem report": "report",
         "stat record": "stat"}
# perf has options of these before their subcommands.
PARENTS = ("lock", "mem", "sched")


def perf_flags(perf: str, command: str) -> set[str]:
    """Every flag that `perf COMMAND -h` lists, with those that perf passes on or takes first."""
    words = command.split()
    asked = [words] + ([words[:1]] if words[0] in PARENTS else [])
    asked += [[BASES[command]]] if command in BASES else []
    text = "".join(subprocess.run([perf, *each, "-h"], text=True, stdout=subprocess.PIPE,
                                  stderr=subprocess.STDOUT, stdin=subprocess.DEVNULL).stdout
                   for each in asked)
    found = re.findall(r"(?m)^ {4}(?:(-\w)(?:, )?| {4})(--[\w-]+)?", text)
    return {flag for pair in found for flag in pair if flag}


def forgotten(described: tables.Tables, perf: str) -> dict[str, list[str]]:
    """The flags of perf's that locus does not know, for each command that has any."""
    unknown = {}
    for command in described.commands:
        known = {"-h", "--help"} | command.own_flags()
        known |= {flag for entry in command.perf_flags for flag in re.split("[ /=]", entry.flags)}
        unknown[command.name] = sorted(perf_flags(perf, command.name) - known)
    return {name: flags for name, flags in unknown.items() if flags}


def item(names: list[str], advice: str) -> str:
    advice = re.sub(r"`[^`]*`|(?<![\w-])(--?[A-Za-z][\w-]*)",
                    lambda match: f"`{match[1]}`" if match[1] else match[0], advice)
    text = f"- {', '.join(f'`{name}`' for name in names)}: {advice}."
    return textwrap.fill(text, 100, subsequent_indent="  ", break_on_hyphens=False) + "\n"


def refused_lists(described: tables.Tables) -> str:
    entries = {each.name: each.flags_of_perf(accepted=False) for each in described.commands}
    text = ""
    for name, own in entries.items():
        items = [item(*entry) for entry in own if entry not in entries.get(BASES.get(name, ""), [])]
        text += f"\n### {name}\n\n{''.join(items)}" if items else ""
    return text


def accepted_list(described: tables.Tables) -> str:
    """Each reason is given once, with the commands that it holds for."""
    commands: dict[tuple[str, str], list[str]] = {}
    for command in described.commands:
        for flags, why in command.flags_of_perf(accepted=True):
            commands.setdefault((" ".join(flags), why), []).append(command.name)
    return "".join(
        item(flags.split(),
             f"{why} ({', '.join(name for name in names if BASES.get(name) not in names)})")
        for (flags, why), names in commands.items())


def main(locus: str, perf: str, page: str) -> None:
    described = tables.read(locus)
    unknown = forgotten(described, perf)
    if unknown:
        sys.exit(f"Add these to the commands' options, or to src/cli/perf_flags.c: {unknown}")
    with open(page) as file:
        text = file.read().split(HEADING)[0]
    text += HEADING + "\n" + "".join(item([name], why) for name, why in described.absent.items())
    text += "\n## Absent flags\n\nA command such as `mem record` also lacks what `record` lacks.\n"
    text += "\n### Before the command\n\n"
    text += "".join(item(entry.flags.split(), entry.advice) for entry in described.perf_flags)
    text += refused_lists(described)
    text += "\n## Flags that are accepted and have no effect\n\n" + accepted_list(described)
    with open(page, "w") as file:
        file.write(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
