"""Parameters that many commands take."""

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
paths_argument = click.argument("paths", metavar="[PATH]...", nargs=-1)
