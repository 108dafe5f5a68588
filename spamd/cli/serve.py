"""`spamd serve`."""

import click

from spamd import settings_file
from spamd.cli.context import Context


@click.command()
@click.pass_obj
def command(context: Context) -> None:
    """Run the daemon in the foreground.

    It logs one line a message to standard error. SIGTERM or Ctrl-C finishes the mail under way
    and stops; SIGHUP rereads the settings.
    """
    from spamd.daemon.supervisor import Supervisor

    Supervisor(lambda: settings_file.with_tokens(context.read_settings())).run()
