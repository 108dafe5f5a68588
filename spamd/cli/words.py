"""`spamd words`."""

import click

from spamd.cli.context import Context
from spamd.cli.options import json_option
from spamd.cli.output import print_json, print_table, say


@click.command()
@json_option
@click.option("--user", metavar="NAME", help="Look in this user's own model.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=15,
    metavar="N",
    help="With no WORD, list N for spam and N for ham (default 15).",
)
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.pass_obj
def command(
    context: Context, as_json: bool, user: str | None, limit: int, words: tuple[str, ...]
) -> None:
    """Look words up, or list the most telling ones.

    The spam and ham columns count the taught messages that held the word, and a positive weight
    speaks for spam. Quote two words to ask for the pair.
    """
    from spamd.service.reports import Reports

    found = Reports(context.settings).words(words, limit, user)
    if as_json:
        print_json(found)
    elif found:
        print_table(
            ["word", "field", "spam", "ham", "weight"],
            [[word.text, word.field, word.spam, word.ham, word.weight] for word in found],
        )
    else:
        say(f"{context.database} knows no words yet; teach it with `spamd learn`")
