"""The commands and options of a built locus, from `locus help --json`."""
import dataclasses
import json
import subprocess


@dataclasses.dataclass
class Option:
    letter: str
    name: str
    argument: str
    group: str
    help: str
    negatable: bool

    @property
    def flags(self) -> list[str]:
        return [flag for flag in (f"-{self.letter}", f"--{self.name}") if flag.strip("-")]

    @property
    def opposite(self) -> list[str]:
        if not (self.name and self.negatable):
            return []
        return [f"--{self.name[3:]}" if self.name.startswith("no-") else f"--no-{self.name}"]

    @property
    def needs_argument(self) -> bool:
        return self.argument != "" and not self.argument.startswith("[")

    @property
    def takes_path(self) -> bool:
        return any(word in self.argument for word in ("FILE", "DIR", "PATH"))


@dataclasses.dataclass
class PerfFlags:
    """An entry of src/cli/perf_flags.c."""
    flags: str
    accepted: bool
    advice: str


@dataclasses.dataclass
class Command:
    name: str
    summary: str
    usage: str
    description: str
    examples: str
    perf_flags: list[PerfFlags]
    runs_program: bool
    options: list[Option]

    def own_flags(self) -> set[str]:
        return {flag for option in self.options for flag in option.flags + option.opposite}

    def flags_of_perf(self, accepted: bool) -> list[tuple[list[str], str]]:
        """The options that have no effect, or are refused, with the advice for them."""
        own, found = self.own_flags(), []
        for entry in self.perf_flags:
            options = ["/".join(flag for flag in option.strip("=").split("/") if flag not in own)
                       for option in entry.flags.split()]
            if entry.accepted == accepted and any(options):
                found.append(([option for option in options if option], entry.advice))
        return found


@dataclasses.dataclass
class Tables:
    version: str
    absent: dict[str, str]
    perf_flags: list[PerfFlags]
    commands: list[Command]

    def families(self) -> dict[str, list[Command]]:
        """The commands by their first word: "mem" has "mem record" and "mem report"."""
        families: dict[str, list[Command]] = {}
        for command in self.commands:
            families.setdefault(command.name.split()[0], []).append(command)
        return families


def family_summary(family: list[Command]) -> str:
    first, *others = [command.summary for command in family]
    return "; ".join([first, *(summary[0].lower() + summary[1:] for summary in others)])


def read(locus: str) -> Tables:
    tables = json.loads(subprocess.check_output([locus, "help", "--json"]))
    for command in tables["commands"]:
        command["options"] = [Option(**option) for option in command["options"]]
        command["perf_flags"] = [PerfFlags(**entry) for entry in command["perf_flags"]]
    commands = [Command(**command) for command in tables["commands"]]
    return Tables(tables["version"], tables["absent"],
                  [PerfFlags(**entry) for entry in tables["perf_flags"]], commands)
