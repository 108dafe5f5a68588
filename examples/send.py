"""Send message files to the daemon of quickstart.toml: python examples/send.py FILE..."""

import smtplib
import sys
from pathlib import Path

with smtplib.SMTP("127.0.0.1", 10025) as smtp:
    for name in sys.argv[1:]:
        message = b"\r\n".join(Path(name).read_bytes().splitlines())
        smtp.sendmail("sender@example.com", "reader@example.org", message)
        print(f"sent {name}")
