"""Writes the man page and the shell completions from what the program's --help says.

usage: write_manual.py PROGRAM TEMPLATE CATALOGUE FOLDER
"""

import json
import re
import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

# A flag's help starts two spaces after it or on the next line, and goes on under itself.
FLAG = re.compile(r"^  (?:-(\w), )?--([\w-]+)((?: \S+)*)\s+(.*(?:\n {4,}.*)*)", re.MULTILINE)


@dataclass
class Flag:
    letter: str
    name: str
    value: str  # as the help names it; empty for a switch
    help: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def takes_path(self) -> bool:
        return self.value in ("FILE", "DIR", "MODEL")

    def words(self, models: list[str]) -> list[str]:
        """What its value may be, where the help opens or ends with a list such as "a, b or c"."""
        if self.value == "MODEL":
            return models
        plain = re.sub(r" \(.*?\)", "", self.help).rpartition(": ")[2]
        return re.split(", | or ", plain) if re.fullmatch(r"(\w+, )*\w+ or \w+", plain) else []


@dataclass
class Command:
    name: str
    usage: str
    summary: str
    examples: str
    flags: list[Flag]

    @property
    def takes_models(self) -> bool:
        return "MODEL" in self.usage.replace("-m MODEL", "")


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def section(text: str, title: str) -> str:
    return text.split(f"\n{title}:\n")[1].split("\n\n")[0]


def read_command(program: str, name: str) -> Command:
    text = output(program, name, "--help")
    usage, summary = text.split("\n\n")[:2]
    flags = [
        Flag(letter, flag, value.strip(), " ".join(about.split()))
        for letter, flag, value, about in FLAG.findall(section(text, "Flags"))
    ]
    examples = textwrap.dedent(section(text, "Examples"))
    return Command(name, usage.removeprefix("Usage: "), summary, examples, flags)


def roff(text: str) -> str:
    for plain, escaped in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")]:
        text = text.replace(plain, escaped)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def manual(commands: list[Command]) -> str:
    lines = []
    for command in commands:
        lines += [f".SS umpire {command.name}", roff(command.summary) + ".", ".PP"]
        lines += [rf"\fB{roff(' '.join(command.usage.split()))}\fR"]
        for flag in command.flags:
            value = rf" \fI{roff(flag.value)}\fR" if flag.value else ""
            lines += [".TP", rf"\fB{roff(', '.join(flag.spellings))}\fR{value}", roff(flag.help)]
        lines += [".PP", "For example:", ".IP", ".nf", roff(command.examples), ".fi"]
    return "\n".join(lines)


def bash(commands: list[Command], models: list[str]) -> str:
    """Offers words and, where there are none that fit, lets bash offer files."""
    values, others = {}, []
    for command in commands:
        for flag in command.flags:
            if flag.value:
                pattern = "|".join(f"{command.name}:{spelling}" for spelling in flag.spellings)
                values[pattern] = flag.words(models)
        others.append((f"{command.name}:*:-*", [f"--{flag.name}" for flag in command.flags]))
        if command.takes_models:
            others.append((f"{command.name}:*", models))
    cases = [(f"{p.replace('|', ':*|')}:*", words) for p, words in values.items()] + others
    body = "".join(f"    {pattern}) words='{' '.join(words)}' ;;\n" for pattern, words in cases)
    return f"""_umpire() {{
    local words=
    case "${{COMP_WORDS[1]}}:$3:$2" in
{body}    esac
    ((COMP_CWORD == 1)) && words='{" ".join(c.name for c in commands)} --help --version'
    COMPREPLY=($(compgen -W "$words" -- "$2"))
}}
complete -o default -F _umpire umpire
"""


def zsh(commands: list[Command], models: list[str]) -> str:
    def specification(flag: Flag, spelling: str) -> str:
        about = re.sub(r"([][\\:])", r"\\\1", flag.help)
        action = "_files" if flag.takes_path else f"({' '.join(flag.words(models))})"
        action = "_umpire_models" if flag.value == "MODEL" else action
        names = [name.replace(":", r"\:") for name in flag.value.split()]
        return shlex.quote(f"*{spelling}[{about}]" + "".join(f":{n}:{action}" for n in names))

    cases = ""
    for command in commands:
        lines = [specification(f, spelling) for f in command.flags for spelling in f.spellings]
        lines.append("'*: :_umpire_models'" if command.takes_models else "'*: :_files'")
        cases += f"{command.name})\n    _arguments " + " \\\n        ".join(lines) + " ;;\n"
    summaries = " ".join(shlex.quote(f"{c.name}:{c.summary}") for c in commands)
    return f"""#compdef umpire
_umpire_models() {{ _alternative 'models:model:({" ".join(models)})' 'files:file:_files' }}

if (( CURRENT == 2 )); then
    local -a names=({summaries})
    _describe command names
    return
fi
shift words
(( CURRENT-- ))
case $words[1] in
{cases}esac
"""


def fish(commands: list[Command], models: list[str]) -> str:
    lines = []
    for command in commands:
        lines.append(["-f", "-n", "__fish_use_subcommand", "-a", command.name])
        lines[-1] += ["-d", command.summary]
        within = ["-n", f"__fish_seen_subcommand_from {command.name}"]
        if command.takes_models:
            lines.append([*within, "-a", " ".join(models)])
        for flag in command.flags:
            lines.append([*within, "-l", flag.name, "-d", flag.help])
            if flag.letter:
                lines[-1] += ["-s", flag.letter]
            if flag.value:
                lines[-1] += ["-r" if flag.takes_path else "-x", "-a", " ".join(flag.words(models))]
    return "".join(f"complete -c umpire {shlex.join(line)}\n" for line in lines)


def main(program: str, template: str, catalogue: str, folder: str) -> None:
    program = str(Path(program).absolute())
    names = re.findall(r"^  (\w+)", section(output(program, "--help"), "Commands"), re.MULTILINE)
    commands = [read_command(program, name) for name in names]
    known = json.loads(Path(catalogue).read_bytes())
    models = [*known["profiles"], *known["models"]]

    page = Path(template).read_text(encoding="utf-8").replace("@COMMANDS@", manual(commands))
    files = {
        "umpire.1": page.replace("@VERSION@", output(program, "--version").strip()),
        "umpire": bash(commands, models),
        "_umpire": zsh(commands, models),
        "umpire.fish": fish(commands, models),
    }
    for name, text in files.items():
        Path(folder, name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
