"""Small blocking SMTP, LMTP, spamc and milter clients, which send just what they are told."""

import re
import socket
import struct

GTUBE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

_VERDICT_FIELD = re.compile(rb"(?im)^X-Spam-(?:Status|Score|Flag|Category):.*\n(?:[ \t].*\n)*")


def letter(text="The harbour report is ready.", subject="Note", headers=""):
    text = text.decode() if isinstance(text, bytes) else text
    return (
        f"From: sender@example.com\r\nTo: first@example.test\r\nSubject: {subject}\r\n"
        f"{headers}\r\n{text}\r\n"
    ).encode()


def unstamped(message):
    """The message without its verdict headers."""
    blank = re.search(rb"\n\r?\n", message)
    end = blank.end() if blank else len(message)
    return _VERDICT_FIELD.sub(b"", message[:end]) + message[end:]


def status(message, key="verdict"):
    return re.search(rb"X-Spam-Status: .*?\b%b=(\S+)" % key.encode(), message)[1].decode()


def crlf(message):
    message = re.sub(rb"\r{0,8}\n|\r", b"\r\n", message)
    return message if message.endswith(b"\r\n") else message + b"\r\n"


def stuffed(message):
    return (b"\n" + message).replace(b"\n.", b"\n..")[1:] + b".\r\n"


class Connection:
    """`address` is a port on loopback, or the path of a Unix socket."""

    def __init__(self, address, source=None):
        if isinstance(address, int):
            self.socket = socket.create_connection(("127.0.0.1", address), 30, source)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(30)
            self.socket.connect(str(address))
        self.file = self.socket.makefile("rb")
        self.write = self.socket.sendall

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.file.close()
        self.socket.close()

    def rest(self):
        """Everything until the server hangs up."""
        try:
            return self.file.read()
        except ConnectionResetError:
            return b""


class Smtp(Connection):
    """Replies are text, with their lines joined by LF."""

    def __init__(self, address, hello="EHLO"):
        super().__init__(address)
        self.lmtp = hello == "LHLO"
        self.greeting = self.reply()
        self.offers = self.ask(f"{hello} client.example.com") if hello else ""

    def reply(self):
        lines = [self.file.readline()]
        while lines[-1][3:4] == b"-":
            lines.append(self.file.readline())
        return "\n".join(line.decode().rstrip("\r\n") for line in lines)

    def ask(self, command):
        self.write((command.encode() if isinstance(command, str) else command) + b"\r\n")
        return self.reply()

    def begin(self, to=("first@example.test",), sender="sender@example.com"):
        """Pipeline MAIL, each RCPT and DATA, and return their replies."""
        commands = [f"MAIL FROM:<{sender}>", *(f"RCPT TO:<{one}>" for one in to), "DATA"]
        self.write("".join(f"{command}\r\n" for command in commands).encode())
        return [self.reply() for _ in commands]

    def send(self, message, to=("first@example.test",), sender="sender@example.com"):
        """The last word on each recipient."""
        mail, *rcpts, data = self.begin(to, sender)
        if not data.startswith("354"):
            self.ask("RSET")
            return rcpts if mail.startswith("2") else [mail] * len(to)
        self.write(stuffed(message))
        shared = None if self.lmtp else self.reply()
        return [(shared or self.reply()) if rcpt.startswith("2") else rcpt for rcpt in rcpts]


def spamc_request(verb, message, version="1.5", **headers):
    fields = {"Content-length": len(message)} | {k.replace("_", "-"): v for k, v in headers.items()}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value is not None)
    return f"{verb} SPAMC/{version}\r\n{lines}\r\n".encode() + message


def spamc(address, verb, message, version="1.5", **headers):
    """The whole reply."""
    with Connection(address) as connection:
        connection.write(spamc_request(verb, message, version, **headers))
        connection.socket.shutdown(socket.SHUT_WR)
        return connection.rest()


def packet(command, payload=b""):
    return struct.pack("!I", len(payload) + 1) + command + payload


def milter_packets(message, to=("first@example.test",), login="", leading_space=True):
    head, _, body = message.partition(b"\r\n\r\n")
    packets = [
        (b"D", b"Mi\0QUEUEID\0{auth_authen}\0%b\0" % login.encode()),
        (b"M", b"<sender@example.com>\0"),
        *((b"R", b"<%b>\0" % one.encode()) for one in to),
    ]
    for field in re.split(rb"\r\n(?![ \t])", head):
        name, _, value = field.replace(b"\r\n", b"\n").partition(b":")
        packets.append((b"L", b"%b\0%b\0" % (name, value if leading_space else value.lstrip())))
    packets.append((b"N", b""))
    packets += [(b"B", body[start : start + 65535]) for start in range(0, len(body), 65535)]
    return [*packets, (b"E", b"")]


class Milter(Connection):
    """The mail server's side. With `steps=0` it is an old one, which waits after every packet."""

    def __init__(self, address, version=6, steps=0x1FFFFF):
        super().__init__(address)
        self.write(packet(b"O", struct.pack("!III", version, 0x1FF, steps)))
        self.version, self.actions, self.steps = struct.unpack("!III", self.reply()[1])

    def reply(self):
        (length,) = struct.unpack("!I", self.file.read(4))
        data = self.file.read(length)
        return data[:1], data[1:]

    def replies(self):
        """The changes asked for at the end of a message, and then the decision."""
        replies = [self.reply()]
        while replies[-1][0] in b"imh":
            replies.append(self.reply())
        return replies

    def send(self, message, **envelope):
        packets = milter_packets(message, leading_space=bool(self.steps), **envelope)
        if self.steps:
            self.write(b"".join(packet(*one) for one in packets))
            return self.replies()
        for command, payload in packets:
            self.write(packet(command, payload))
            if command not in b"DE":
                assert self.reply() == (b"c", b"")
        return self.replies()
