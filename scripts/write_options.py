"""Print docs/options.md, which is every command's --help."""

from collections.abc import Iterator

import click

from sgdtool.cli.main import main

OPENING = """# Options

This page is the output of `--help`, written by `make options`. [Commands](commands.md) explains the options.

## Shell completion

Add the line for your shell to its start-up file.

    eval "$(_SGDTOOL_COMPLETE=bash_source sgdtool)"     # ~/.bashrc, for Bash 4.4 or later
    eval "$(_SGDTOOL_COMPLETE=zsh_source sgdtool)"      # ~/.zshrc
    _SGDTOOL_COMPLETE=fish_source sgdtool | source      # ~/.config/fish/config.fish
"""


def sections(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name, command in group.commands.items():
        context = click.Context(command, parent, name)
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
        if isinstance(command, click.Group):
            yield from sections(command, context)


root = click.Context(main, info_name="sgdtool", terminal_width=110, **main.context_settings)
print(OPENING, *sections(main, root), sep="\n", end="")
