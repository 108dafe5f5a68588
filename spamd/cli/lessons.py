"""`spamd lessons`."""

import click

from spamd.cli.context import Context
from spamd.cli.options import json_option
from spamd.cli.output import moment, print_json, print_table, say
from spamd.cli.selecting import selection_options
from spamd.lessons import Selection


@click.command()
@selection_options
@click.option("--teachers", is_flag=True, help="Count all lessons by teacher instead.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@json_option
@click.pass_obj
def command(
    context: Context,
    selection: Selection,
    teachers: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List who taught what, when and how, newest first."""
    from spamd.service.reports import Reports

    reports = Reports(context.settings)
    records: list[object]
    if teachers:
        records = [*(found := reports.teachers()[:limit])]
        headings = ["teacher", "spam", "ham", "categories", "waiting", "last"]
        rows = [[t.teacher, t.spam, t.ham, t.categories, t.waiting, moment(t.last)] for t in found]
    else:
        lessons = reports.lessons(selection, limit or -1)
        records = [*lessons]
        headings = ["when", "teacher", "label", "model", "how", "batch", "id", ""]
        rows = [
            [moment(x.at), x.teacher, x.label, x.model, x.how, x.batch, x.id, "waiting" * x.waiting]
            for x in lessons
        ]
    if as_json:
        for record in records:
            print_json(record)
    elif rows:
        print_table(headings, rows)
    else:
        say(f"no such lessons in {context.database}")
