"""Debian's rspamd and SpamAssassin on loopback, with their Bayes filters and nothing else."""

import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.daemon import free_port, wait_for

PACKAGES = "rspamd redis-server spamd spamassassin bogofilter"
PROGRAMS = ("rspamd", "redis-server", "/usr/sbin/spamd", "sa-learn", "bogofilter")


class Peer(NamedTuple):
    pids: list[int]
    scan_port: int
    learn_port: int


def missing() -> list[str]:
    return [name for name in PROGRAMS if not shutil.which(name)]


def start(stack: ExitStack, port: int, *command: object) -> int:
    """Run a server until the stack closes. Returns its process id once it listens."""
    quiet = subprocess.DEVNULL
    server = stack.enter_context(
        subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet)
    )
    stack.callback(server.terminate)

    def listens() -> bool:
        assert server.poll() is None, f"{command[0]} did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(listens, 180)
    return server.pid


def _home(stack: ExitStack, user: str) -> Path:
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    shutil.chown(home, user)
    return home


@contextmanager
def rspamd() -> Iterator[Peer]:
    """Two scanning workers. It learns every message, and Redis never writes to disk."""
    store, scan, learn = free_port(), free_port(), free_port()
    with ExitStack() as stack:
        home = _home(stack, "_rspamd")
        (home / "conf").write_text(f"""
            worker "normal" {{ bind_socket = "127.0.0.1:{scan}"; count = 2; mime = true; }}
            worker "controller" {{ bind_socket = "127.0.0.1:{learn}"; secure_ip = "127.0.0.1"; }}
            logging {{ level = "error"; type = "file"; filename = "{home}/log"; }}
            options {{
                filters = ""; disable_monitoring = true; history_rows = 1;
                tempdir = "{home}"; hs_cache_dir = "{home}"; pidfile = "{home}/pid";
                allow_raw_input = true; words_decay = 600;
                classify_headers = ["Content-Type", "User-Agent", "X-Mailer", "X-MimeOLE"];
                url_tld = "/usr/share/rspamd/effective_tld_names.dat";
                dns {{ nameserver = ["127.0.0.1:{store}"]; retransmits = 1; timeout = 0.01; }}
            }}
            classifier "bayes" {{
                backend = "redis"; new_schema = true; servers = "127.0.0.1:{store}";
                min_learns = 1; min_tokens = 11; cache {{ }} tokenizer {{ name = "osb"; }}
                statfile {{ spam = true; symbol = "BAYES_SPAM"; }}
                statfile {{ spam = false; symbol = "BAYES_HAM"; }}
            }}
            group "statistics" {{
                symbols {{ BAYES_HAM {{ weight = -3.0; }} BAYES_SPAM {{ weight = 5.1; }} }}
            }}
            actions {{ add_header = 6; reject = 15; }}
        """)
        redis = ["redis-server", "--port", store, "--bind", "127.0.0.1", "--save", ""]
        daemon = ["rspamd", "-f", "-c", home / "conf", "-u", "_rspamd", "-g", "_rspamd"]
        yield Peer([start(stack, store, *redis), start(stack, scan, *daemon)], scan, learn)


@contextmanager
def spamassassin() -> Iterator[Peer]:
    port = free_port()
    with ExitStack() as stack:
        home = _home(stack, "nobody")
        plugins = (f"loadplugin Mail::SpamAssassin::Plugin::{p}\n" for p in ("Check", "Bayes"))
        (home / "plugins.pre").write_text("".join(plugins))
        (home / "bayes.cf").write_text(f"""
            body BAYES eval:check_bayes('0.00', '1.00')
            tflags BAYES learn
            bayes_path {home}/bayes
            bayes_min_spam_num 1
            bayes_min_ham_num 1
            bayes_auto_expire 0
            bayes_auto_learn 0
            dns_available no
        """)
        options = ["-L", "-l", "-x", "-u", "nobody", "-s", "null", "-i", f"127.0.0.1:{port}"]
        options += ["--min-children=2", "-m", "2", "-C", str(home), f"--siteconfigpath={home}"]
        yield Peer([start(stack, port, "/usr/sbin/spamd", *options)], port, port)
