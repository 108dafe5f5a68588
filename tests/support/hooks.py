"""A daemon with every mail hook on, relaying to sinks."""

from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.daemon import Spamd
from tests.support.sink import Sink


@contextmanager
def hooked(home, sink=None, store=None, start=None, **settings):
    """`sink` is behind the SMTP hook and `store` behind the LMTP hook."""
    with sink or Sink() as sink, store or Sink(lmtp=True) as store, Spamd(home) as spamd:
        spamd.configure(smtp={"next_hop": sink.url}, lmtp={"next_hop": store.url})
        spamd.configure(milter={}, spamc={}).configure(**settings).start(**start or {})
        ports = {hook: spamd.port(hook) for hook in ("smtp", "lmtp", "milter", "spamc")}
        yield SimpleNamespace(spamd=spamd, sink=sink, store=store, **ports)


def afresh(site):
    """For a site that several tests share. None of them may have run into a bug."""
    for sink in (site.sink, site.store):
        sink.answers.clear()
        sink.deliveries.clear()
        sink.hang_up()
    yield site
    assert "Traceback" not in site.spamd.log and ".py:" not in site.spamd.log, site.spamd.log
