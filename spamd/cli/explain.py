"""`spamd explain`."""

import sys

import click

from spamd.cli.check import json_line
from spamd.cli.context import Context
from spamd.cli.inputs import one_message
from spamd.cli.options import json_option
from spamd.cli.output import print_table, say

REASONS = {
    "gtube": "It holds the GTUBE test string, which is always spam.",
    "pass_senders": "Its sender is in actions.pass_senders, so the words did not decide.",
    "flag_senders": "Its sender is in actions.flag_senders, so the words did not decide.",
}


@click.command()
@json_option
@click.option("--user", metavar="NAME", help="Blend in this user's own lessons.")
@click.option(
    "--limit", type=click.IntRange(1), default=25, metavar="N", help="Show N tokens (default 25)."
)
@click.argument("path", required=False)
@click.pass_obj
def command(
    context: Context, as_json: bool, user: str | None, limit: int, path: str | None
) -> None:
    """Show the tokens that decided a message's verdict.

    The spam and ham columns count the taught messages that held the token, and a positive weight
    speaks for spam. With no PATH, the message is read from standard input.
    """
    from spamd.service.scanner import Scanner

    mail = one_message(path, context.settings)
    found = Scanner(context.settings, must_exist=False).explain(mail.raw, user)
    verdict, shown = found.verdict, found.tokens[:limit]
    if as_json:
        more = {"tokens": shown, "known": len(found.tokens), "unseen": found.unseen}
        sys.stdout.buffer.write(json_line(mail.source, verdict, **more))
        return
    spam_at = context.settings.scoring.spam_at
    say(
        f"{verdict.verdict}: {verdict.shown_score(spam_at)} points (spam from {spam_at:g}),"
        f" probability {verdict.probability:.3f}, id {verdict.id}"
    )
    if verdict.category:
        say(f"category: {verdict.category}")
    if verdict.reason in REASONS:
        say(REASONS[verdict.reason])
    say(f"{len(found.tokens):,} of its {len(found.tokens) + found.unseen:,} tokens are known.")
    print_table(
        ["weight", "spam", "ham", "field", "token"],
        [[token.weight, token.spam, token.ham, token.field, token.text] for token in shown],
    )
