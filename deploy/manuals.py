"""usage: manuals.py CLPOOL CLPOOLD FOLDER

Writes the man pages and shell completions, from what the programs' --help says, into a folder laid out as /usr/share.
"""

import gzip
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

HELP_COLUMN = 30
HEADINGS = {"positionals:": "ARGUMENTS", "options:": "OPTIONS", "subcommands:": "COMMANDS"}
EPILOGUE = """.SH ENVIRONMENT
.TP
.B CLPOOL_HOME
A folder for all of the node's files, in place of the XDG folders or, for root, the service's.
.SH EXIT STATUS
0 done, 1 refused or failed, 2 wrong usage.
.SH SEE ALSO
clpool(1), clpoold(8), and the manual in /usr/share/doc/clpool.
"""


@dataclass
class Entry:
    term: str
    text: str

    @property
    def names(self) -> list[str]:
        return self.term.split()[0].split(",")

    @property
    def takes_value(self) -> bool:
        return " " in self.term


@dataclass
class Help:
    summary: str
    usage: str
    sections: dict[str, list[Entry]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def options(self) -> list[Entry]:
        return self.sections["OPTIONS"]


def read_help(program: str, *words: str) -> Help:
    text = subprocess.check_output([program, *words, "--help"], text=True)
    summary, usage, *lines = text.splitlines()
    page = Help(summary.rstrip("."), usage.removeprefix("Usage: ").replace(program, Path(program).name))
    entries = None
    for line in lines:
        if line.lower() in HEADINGS:
            entries = page.sections.setdefault(HEADINGS[line.lower()], [])
        elif not line:
            entries = None
        elif entries is None:
            page.notes.append(line)
        elif line.startswith(" " * HELP_COLUMN):
            entries[-1].text += line.strip()
        elif line[HELP_COLUMN - 1 : HELP_COLUMN] == " " and line[HELP_COLUMN:] not in ("", "..."):
            entries.append(Entry(line[:HELP_COLUMN].strip(), line[HELP_COLUMN:]))
        else:  # A long term has its text on the next line.
            entries.append(Entry(line.strip(), ""))
    return page


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("`", "\\(ga")


def man_page(name: str, section: int, release: str, page: Help) -> str:
    lines = [f'.TH {name.upper()} {section} "" "{release}"', ".SH NAME", f"{name} \\- {page.summary}"]
    lines += [".SH SYNOPSIS", roff(page.usage)]
    for heading, entries in page.sections.items():
        lines.append(f".SH {heading}")
        for entry in entries:
            term = f"{name} {entry.term}" if heading == "COMMANDS" else entry.term
            lines += [".TP", f"\\fB{roff(term)}\\fR", roff(entry.text)]
    if page.notes:
        lines += [".SH NOTES", *(f"{roff(note)}\n.br" for note in page.notes)]
    return "\n".join([*lines, EPILOGUE])


def option_words(page: Help) -> str:
    return " ".join(name for option in page.options for name in option.names)


def bash_completion(root: Help, commands: dict[str, Help]) -> str:
    cases = "".join(f"    {name}) words='{option_words(page)}' ;;\n" for name, page in commands.items())
    return f"""_clpool() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case ${{COMP_WORDS[1]}} in
{cases}  esac
  [[ $word == -* ]] || words=
  ((COMP_CWORD > 1)) || words='{" ".join(commands)} {option_words(root)}'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _clpool clpool
"""


def zsh_completion(commands: dict[str, Help]) -> str:
    def spec(name: str, option: Entry) -> str:
        text = re.sub(r"[][:\\]", r"\\\g<0>", option.text)
        return shlex.quote(f"*{name}[{text}]" + (":value:_files" if option.takes_value else ""))

    listed = " ".join(shlex.quote(f"{name}:{page.summary}") for name, page in commands.items())
    lines = ["#compdef clpool", f"local -a subcommands=({listed})"]
    lines += ["if ((CURRENT == 2)); then _describe command subcommands; return; fi"]
    lines += ["shift words", "((CURRENT--))", "case $words[1] in"]
    for command, page in commands.items():
        specs = " ".join(spec(name, option) for option in page.options for name in option.names)
        lines.append(f"  {command}) _arguments {specs} '*:file:_files' ;;")
    return "\n".join([*lines, "esac\n"])


def fish_completion(commands: dict[str, Help]) -> str:
    lines = []
    for command, page in commands.items():
        lines.append(["-n", "__fish_use_subcommand", "-f", "-a", command, "-d", page.summary])
        for option in page.options:
            line = ["-n", f"__fish_seen_subcommand_from {command}", "-d", option.text]
            for name in option.names:
                line += ["-l" if name.startswith("--") else "-s", name.lstrip("-")]
            lines.append(line + ["-r"] * option.takes_value)
    return "".join(f"complete -c clpool {shlex.join(line)}\n" for line in lines)


def main(clpool: str, clpoold: str, folder: str) -> None:
    release = subprocess.check_output([clpool, "--version"], text=True).strip()
    root = read_help(clpool)
    commands = {entry.term: read_help(clpool, entry.term) for entry in root.sections["COMMANDS"]}
    files = {
        "bash-completion/completions/clpool": bash_completion(root, commands),
        "zsh/vendor-completions/_clpool": zsh_completion(commands),
        "fish/vendor_completions.d/clpool.fish": fish_completion(commands),
    }
    pages = [(f"clpool-{name}", 1, page) for name, page in commands.items()]
    for name, section, page in [*pages, ("clpoold", 8, read_help(clpoold)), ("clpool", 1, root)]:
        files[f"man/man{section}/{name}.{section}.gz"] = man_page(name, section, release, page)
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode(), mtime=0) if path.suffix == ".gz" else text.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
