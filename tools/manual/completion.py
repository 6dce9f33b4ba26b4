"""Completion for bash and zsh."""
import re
import shlex

from tables import Command, Option, Tables, family_summary

BASH = """\
# Completion for locus, made from its tables of options.
_locus()
{
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} words='' flags='' valued='' at
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    ((COMP_CWORD > 1)) || command=help
    for ((at = 2; at < COMP_CWORD; at++)); do
        [[ ${COMP_WORDS[at]} != -- ]] || return 0
        case "$command ${COMP_WORDS[at]}" in
        @SUBCOMMANDS@) command+=" ${COMP_WORDS[at]}" ;;
        esac
    done
    case $command in
@CASES@
    esac
    # With no reply, the shell offers files.
    [[ " $valued " != *" $previous "* ]] || return 0
    [[ $word != -* ]] || words="$flags --help"
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -o bashdefault -F _locus locus
"""

ZSH = """\
#compdef locus
# Completion for locus, made from its tables of options.
local -a commands
local command
while (( CURRENT > 2 )); do
    command="${command:+$command }$words[2]"
    shift words
    (( CURRENT-- ))
    [[ " @PARENTS@ " == *" $command "* ]] || break
done
case $command in
@CASES@
esac
"""


def subcommands(tables: Tables) -> dict[str, list[Command]]:
    return {name: family for name, family in tables.families().items() if family[0].name != name}


def bash(tables: Tables) -> str:
    cases = {name: f"words='{' '.join(command.name.split()[1] for command in family)}'"
             for name, family in subcommands(tables).items()}
    for command in tables.commands:
        flags = [flag for each in command.options for flag in each.flags + each.opposite]
        valued = [flag for each in command.options if each.needs_argument for flag in each.flags]
        cases[command.name] = f"flags='{' '.join(flags)}' valued='{' '.join(valued)}'"
    cases["help"] += f" words='{' '.join(tables.families())}'"
    two_words = [f"'{command.name}'" for command in tables.commands if " " in command.name]
    lines = [f"    '{name}') {body} ;;" for name, body in cases.items()]
    return (BASH.replace("@SUBCOMMANDS@", " | ".join(two_words) or "''")
            .replace("@CASES@", "\n".join(lines)))


def zsh_escape(text: str) -> str:
    return re.sub(r"([][:\\])", r"\\\1", text)


def zsh_option(option: Option, flag: str) -> str:
    if not option.argument:
        return f"*{flag}[{zsh_escape(option.help)}]"
    if flag.startswith("--"):
        joint = "=" if option.needs_argument else "=-"
    else:
        joint = "+" if option.needs_argument else "-"
    value = f"{':' if option.needs_argument else '::'}{zsh_escape(option.argument.strip('[]'))}"
    action = "_files" if option.takes_path else "_pids" if option.name == "pid" else " "
    return f"*{flag}{joint}[{zsh_escape(option.help)}]{value}:{action}"


def zsh_menu(entries: dict[str, str]) -> str:
    items = " ".join(shlex.quote(f"{name}:{summary}") for name, summary in entries.items())
    return f"commands=({items}); _describe command commands"


def zsh(tables: Tables) -> str:
    cases = {name: zsh_menu({command.name.split()[1]: command.summary for command in family})
             for name, family in subcommands(tables).items()}
    for command in tables.commands:
        specs = [zsh_option(option, flag) for option in command.options for flag in option.flags]
        specs.append("(-)*::program:_normal" if command.runs_program else "*:file:_files")
        cases[command.name] = " \\\n    ".join(["_arguments -s -S", *map(shlex.quote, specs)])
    cases[""] = cases["help"] = zsh_menu({name: family_summary(family)
                                          for name, family in tables.families().items()})
    lines = [f"'{name}') {body} ;;" for name, body in cases.items()]
    parents = " ".join(subcommands(tables))
    return ZSH.replace("@PARENTS@", parents).replace("@CASES@", "\n".join(lines))
