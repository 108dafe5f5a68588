"""Where to listen and where to relay, as the settings write them."""

from typing import Literal, NamedTuple


class Address(NamedTuple):
    """`HOST:PORT`, or `unix:PATH` when `path` is set."""

    host: str = ""
    port: int = 0
    path: str = ""

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class NextHop(NamedTuple):
    """For a Maildir, `address.path` is the folder."""

    protocol: Literal["smtp", "lmtp", "maildir"]
    address: Address


def parse_address(text: str) -> Address:
    if text.startswith("unix:") and len(text) > len("unix:"):
        return Address(path=text.removeprefix("unix:"))
    host, _, port = text.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ValueError(f"{text!r} is no address; write HOST:PORT or unix:PATH")
    return Address(host.strip("[]"), int(port))


def parse_next_hop(text: str) -> NextHop:
    scheme, _, rest = text.partition(":")
    if scheme == "maildir" and rest:
        return NextHop("maildir", Address(path=rest))
    if scheme == "lmtp+unix" and rest:
        return NextHop("lmtp", Address(path=rest))
    if scheme in ("smtp", "lmtp") and rest.startswith("//"):
        return NextHop("smtp" if scheme == "smtp" else "lmtp", parse_address(rest.strip("/")))
    raise ValueError(
        f"{text!r} is no next hop; write smtp://HOST:PORT, lmtp://HOST:PORT, lmtp+unix:PATH"
        " or maildir:PATH"
    )
