"""`spamd words`."""

import click

from spamd.cli.context import Context
from spamd.cli.output import json_option, print_json, print_table, say


@click.command()
@json_option
@click.option("--user", metavar="NAME", help="Look in this user's own model.")
@click.option("--limit", type=click.IntRange(1), default=15, metavar="N", help="N each way (15).")
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.pass_obj
def command(
    context: Context, as_json: bool, user: str | None, limit: int, words: tuple[str, ...]
) -> None:
    """Show in how many taught messages each word was, or list the most telling words.

    Quote two words to ask for the pair. A positive weight speaks for spam.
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
