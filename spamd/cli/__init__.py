"""The `spamd` command. Each subcommand is a module that is imported only when it runs."""

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from spamd import log
from spamd.cli.context import Context
from spamd.errors import SpamdError

COMMANDS = (
    *("serve", "learn", "forget", "lessons", "approve"),
    *("check", "filter", "explain", "tokens", "stats", "words", "eval"),
    *("backup", "restore", "verify", "expire", "import", "setup", "doctor"),
)
EX_INTERRUPTED = 130


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = import_module(f"spamd.cli.{module}").command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--config",
    metavar="FILE",
    help="Settings. Default: $SPAMD_CONFIG, else /etc/spamd/config.toml.",
)
@click.option("--db", metavar="FILE", help="The database. Default: $SPAMD_DB, else store.path.")
@click.version_option(package_name="spamd")
@click.pass_context
def spamd(ctx: click.Context, config: str | None, db: str | None) -> None:
    """A spam filter that learns from your feedback, and forgets exactly.

    A PATH is a message file, an mbox, a Maildir or a folder of messages. With no PATH, or with
    -, standard input is read. `spamd COMMAND --help` explains a command.
    """
    ctx.obj = Context(config, db)


def main() -> NoReturn:
    # NumPy would start a thread for each core, which we never use and which forking breaks.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # imports and bulk work make many objects and almost no cycles
    try:
        code = spamd.main(prog_name="spamd", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = os.EX_USAGE
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        message = " ".join(error.format_message().split()).rstrip(".")
        log.info(f"spamd: {message}; see `{context.command_path if context else 'spamd'} --help`")
        code = os.EX_USAGE
    except click.Abort:
        code = EX_INTERRUPTED
    except SpamdError as error:
        log.info(f"spamd: {error}")
        code = error.code
    except OSError as error:
        log.info(f"spamd: {error}; check the path, its permissions and the disk")
        code = os.EX_IOERR
    except Exception as error:  # Python's own status, 1, would read as "spam"
        log.bug("spamd has a bug; please report it", error)
        code = os.EX_SOFTWARE
    gc.freeze()  # spares the collection at exit
    sys.exit(code if isinstance(code, int) else 0)
