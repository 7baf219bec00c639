"""`navd completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command()
@click.argument("shell", type=click.Choice(list(SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that lets a shell complete navd's commands, options and files.

    \b
    bash, in ~/.bashrc:   eval "$(navd completion bash)"
    zsh, in ~/.zshrc:     eval "$(navd completion zsh)"
    fish, once:           navd completion fish > ~/.config/fish/completions/navd.fish
    """
    click.echo(SHELLS[shell](context.find_root().command, {}, "navd", "_NAVD_COMPLETE").source())
