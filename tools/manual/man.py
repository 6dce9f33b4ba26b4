"""The man pages."""
import re

from tables import Command, Option, Tables, family_summary

OVERVIEW = """\
locus samples programs through the kernel's perf events, and reports where their time went. It \
takes perf's commands, flags and perf.data files. Every address gets its right name or the reason \
why it has none, and a recording carries its names to any machine.

Options follow perf's conventions: letters may be bundled, a name may be cut to any start that is \
unique, and --no-NAME undoes --NAME. An option of perf's that locus lacks is refused by name. \
Called through a link named perf, locus serves the tools that run perf."""
ENVIRONMENT = {
    "PERF_PAGER, PAGER": "The pager for output on a terminal. The default is less.",
    "DEBUGINFOD_URLS": "Servers to ask for debug files. Without it, nothing is fetched.",
}
EXIT_STATUS = ("0 on success, 2 for a mistake in the command line, and 1 for any other failure. "
               "A command that runs a program exits with that program's status.")


def escape(text: str) -> str:
    for plain, escaped in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")):
        text = text.replace(plain, escaped)
    text = re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    text = re.sub(r",(?=\S)", r",\\:", text)  # a long list may be broken after a comma
    return re.sub(r"(?m)^\.", r"\\&.", text)


def paragraphs(text: str) -> list[str]:
    return [f".PP\n{escape(paragraph)}" for paragraph in text.strip().split("\n\n") if paragraph]


def item(term: str, text: str) -> str:
    return f".TP\n{term}\n{escape(text)}"


def bold(text: str) -> str:
    return rf"\fB{escape(text)}\fR"


def spelling(option: Option) -> str:
    flags = ", ".join(map(bold, option.flags))
    if option.argument.startswith("["):
        return rf"{flags}[{'=' if option.name else ''}\fI{escape(option.argument[1:-1])}\fR]"
    return rf"{flags} \fI{escape(option.argument)}\fR" if option.argument else flags


def options(command: Command) -> list[str]:
    lines, group = [], "Options"
    for option in command.options:
        if option.group not in (group, ""):
            group = option.group
            lines.append(f".SS {escape(group)}")
        lines.append(item(spelling(option), option.help))
    for accepted, heading in ((True, "Accepted, with no effect"), (False, "Not supported")):
        entries = command.flags_of_perf(accepted)
        lines += [f".SS {heading}"] if entries else []
        lines += [item(", ".join(map(bold, flags)), f"{advice}.") for flags, advice in entries]
    return lines


def page(title: str, version: str, sections: dict[str, list[str]]) -> str:
    lines = [f'.TH "{escape(title.upper())}" 1 "" "locus {version}" "locus manual"', ".nh", ".ad l"]
    for heading, body in sections.items():
        lines += [f".SH {heading}", *body] if body else []
    return "\n".join(lines) + "\n"


def command_page(name: str, family: list[Command], version: str) -> str:
    sections = {
        "NAME": [escape(f"locus-{name} - {family_summary(family)}")],
        "SYNOPSIS": [f"{bold('locus ' + each.name)} {escape(each.usage)}\n.br" for each in family],
        "DESCRIPTION": [line for each in family for line in paragraphs(each.description)],
    }
    for each in family:
        heading = "OPTIONS" if each.name == name else f"OPTIONS OF {each.name.upper()}"
        sections[heading] = options(each)
    examples = [escape(each.examples.rstrip()) for each in family]
    sections["EXAMPLES"] = [".nf", *examples, ".fi"]
    sections["SEE ALSO"] = [f"{bold('locus')}(1)"]
    return page(f"locus-{name}", version, sections)


def pages(tables: Tables) -> dict[str, str]:
    families = tables.families()
    overview = page("locus", tables.version, {
        "NAME": [escape("locus - a sampling profiler that takes perf's commands and files")],
        "SYNOPSIS": [f"{bold('locus')} {escape('[--no-pager] COMMAND [OPTIONS]')}"],
        "DESCRIPTION": paragraphs(OVERVIEW),
        "COMMANDS": [item(f"{bold('locus-' + name)}(1)", family_summary(family))
                     for name, family in families.items()],
        "ENVIRONMENT": [item(bold(name), text) for name, text in ENVIRONMENT.items()],
        "EXIT STATUS": paragraphs(EXIT_STATUS),
        "EXAMPLES": [".nf", escape("locus record -g ./app && locus report"), ".fi"],
    })
    return {"locus.1": overview,
            **{f"locus-{name}.1": command_page(name, family, tables.version)
               for name, family in families.items()}}
