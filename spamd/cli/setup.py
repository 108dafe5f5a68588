"""`spamd setup`: settings for the programs around spamd."""

import os

import click

from spamd import log
from spamd.cli.context import Context
from spamd.cli.recipes import Recipe


@click.group("setup")
@click.pass_context
def command(click_context: click.Context) -> None:
    """Print settings for Postfix, Dovecot, Exim or systemd.

    They match this installation and its settings file. Printing them changes nothing: read
    the text, and then follow the comment at its top.
    """
    context: Context = click_context.obj
    named = click_context.find_root().params.get("db") or os.environ.get("SPAMD_DB")
    click_context.obj = Recipe(context.settings, context.config_path, bool(named))


@command.command()
@click.option(
    "--mode",
    type=click.Choice(["after-queue", "before-queue", "milter", "lmtp"]),
    help="The hook. Default: milter or lmtp if the settings have one, else the SMTP hook.",
)
@click.option(
    "--service",
    default="smtp",
    show_default=True,
    help="The inet service in master.cf that takes mail from outside.",
)
@click.pass_obj
def postfix(recipe: Recipe, mode: str | None, service: str) -> None:
    """A shell script that passes Postfix's mail through spamd."""
    _show(recipe, recipe.postfix(mode, service))


@command.command()
@click.option("--folder", default="/etc/dovecot", show_default=True, help="Where dovecot.conf is.")
@click.option("--junk", default="Junk", show_default=True, help="The users' spam folder.")
@click.pass_obj
def dovecot(recipe: Recipe, folder: str, junk: str) -> None:
    """A shell script for filing spam and Junk-folder feedback."""
    _show(recipe, recipe.dovecot(folder, junk))


@command.command()
@click.pass_obj
def exim(recipe: Recipe) -> None:
    """Lines for Exim's main section and its DATA ACL."""
    _show(recipe, recipe.exim())


@command.command()
@click.pass_obj
def systemd(recipe: Recipe) -> None:
    """A hardened unit to save as spamd-bayes.service."""
    _show(recipe, recipe.systemd())


def _show(recipe: Recipe, text: str) -> None:
    click.echo(text, nl=False)
    for line in recipe.advice():
        log.warning(line)
