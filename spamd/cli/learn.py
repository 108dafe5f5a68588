"""`spamd learn`. One message goes to a running daemon; many go straight into the database."""

import os
from collections import Counter
from contextlib import closing

import click
from msgspec.structs import replace

from spamd.cli.context import Context
from spamd.cli.inputs import Inputs, paths_argument
from spamd.cli.output import json_option, print_json, say, still_needed
from spamd.control import client, spool
from spamd.control.messages import Learn, Reply
from spamd.errors import DataError, TemporaryError, UsageError
from spamd.lessons import (
    ADMIN,
    CATEGORIES,
    OUTCOMES,
    SITE,
    Outcome,
    Teaching,
    category_name,
    identity_of,
    model_of,
    teacher_name,
)
from spamd.mail.mailboxes import Failure

HURRIED_SECONDS = 6.0  # Dovecot kills its script after ten
RARER = {
    "overruled": "overruled by the admin's label",
    "waiting": "waiting for `spamd approve`",
    "kept": "kept until the daemon is back",
}


@click.command()
@click.option("--spam", is_flag=True, help="The messages are spam.")
@click.option("--ham", is_flag=True, help="The messages are wanted mail.")
@click.option("--category", metavar="NAME", help="The messages belong to this category.")
@click.option("--by", metavar="WHO", help="Who teaches. Default: the admin, whose label wins.")
@click.option("--user", metavar="NAME", help="Teach this user's own model, not the site's.")
@click.option("--attached", is_flag=True, help="Teach the mail attached to each message.")
@click.option("--id", "id", metavar="ID", help="Teach the recently scanned message with this id.")
@json_option
@paths_argument
@click.pass_obj
def command(
    context: Context,
    spam: bool,
    ham: bool,
    category: str | None,
    by: str | None,
    user: str | None,
    attached: bool,
    id: str | None,
    as_json: bool,
    paths: tuple[str, ...],
) -> int:
    """Teach messages as spam, as ham, or as a category.

    Teaching a message again changes nothing, and the other label moves it.
    """
    if spam + ham + (category is not None) != 1:
        raise UsageError("give one of --spam, --ham and --category NAME")
    if category is not None and user is not None:
        raise UsageError("categories belong to the whole site; leave out --user")
    if id is not None and (paths or attached):
        raise UsageError("--id names the message; leave out PATH and --attached")
    teaching = Teaching(
        category_name(category) if category is not None else "spam" if spam else "ham",
        model_of(user) if category is None else CATEGORIES,
        ADMIN if by is None else teacher_name(by),
        "id" if id is not None else "report" if attached else "command",
    )
    inputs = Inputs(paths if id is None else ["-"], context.settings)
    if id is not None:
        reply = _teach_id(context, Learn(teaching, id=identity_of(id).hex()))
    else:
        reply = _teach_mail(context, inputs, teaching, attached)
    teaching = replace(teaching, model=reply.model or teaching.model)
    needed = reply.needed if teaching.model == SITE else {}
    _summarise(context, teaching, Counter(reply.outcomes), len(inputs.failures), needed, as_json)
    return inputs.exit_code


def _teach_id(context: Context, request: Learn) -> Reply:
    if reply := _through_daemon(context, request):
        return reply
    from spamd.service import feedback
    from spamd.service.writer import Writer

    with closing(Writer(context.settings)) as writer:
        outcomes = writer.apply(feedback.lessons_in(request))[0].checked().outcomes
        return Reply(outcomes=outcomes, needed=writer.needed())


def _teach_mail(context: Context, inputs: Inputs, teaching: Teaching, attached: bool) -> Reply:
    if context.owns_database and inputs.single() is None:
        return _teach_directly(context, inputs, teaching, attached)
    outcomes: list[Outcome] = []
    last = Reply()
    for mail in inputs.each():
        try:
            reply = _through_daemon(context, Learn(teaching, mail.raw, attached))
        except DataError as error:
            inputs.report([Failure(mail.source, str(error))])
            continue
        if reply is None:
            return _teach_directly(context, inputs, teaching, attached)
        outcomes += reply.outcomes
        last = reply
    return replace(last, outcomes=outcomes)


def _through_daemon(context: Context, request: Learn) -> Reply | None:
    """None if no daemon runs and this user can write the database."""
    if context.owns_database:
        return client.ask(context.settings, request)
    try:
        reply = client.ask(context.settings, request, HURRIED_SECONDS)
    except TemporaryError:
        reply = None
    if reply is None:
        spool.keep(context.settings.control.spool, request)
    return reply or Reply(outcomes=["kept"])


def _teach_directly(context: Context, inputs: Inputs, teaching: Teaching, attached: bool) -> Reply:
    from spamd.service.bulk import Job
    from spamd.service.courses import teach_all
    from spamd.service.writer import Writer

    job = Job(inputs.sources(), inputs.max_bytes)
    with closing(Writer(context.settings)) as writer, inputs.progress("Learning", job.bytes):
        outcomes = teach_all(writer, job, teaching, attached, inputs.report)
        if not outcomes and not inputs.failures:
            inputs.report(
                [Failure(" ".join(inputs.paths), "holds no mail; check the path", os.EX_NOINPUT)]
            )
        return Reply(outcomes=outcomes, needed=writer.needed() if outcomes else {})


def _summarise(
    context: Context,
    teaching: Teaching,
    outcomes: Counter[Outcome],
    failed: int,
    needed: dict[str, int],
    as_json: bool,
) -> None:
    if as_json:
        counts: dict[str, int] = {outcome: outcomes[outcome] for outcome in OUTCOMES}
        print_json({"database": context.database, **counts, "failed": failed, "needed": needed})
        return
    parts = [f"{outcomes['learned']} learned", f"{outcomes['moved']} moved"]
    parts += [f"{outcomes['known']} already known", f"{failed} failed"]
    parts += [f"{n} {RARER[outcome]}" for outcome, n in outcomes.items() if outcome in RARER]
    model = "" if teaching.model in (SITE, CATEGORIES) else f" for {teaching.model}"
    say(f"{teaching.label}{model}: {', '.join(parts)}, in {context.database}")
    if any(needed.values()):
        say(still_needed(needed))
