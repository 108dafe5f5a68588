"""The README's first steps, with an installed spamd and a copy of examples/ in this folder."""

import smtplib
import socket
import subprocess
import sys
from pathlib import Path

config = Path("examples/quickstart.toml")
with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
config.write_text(config.read_text().replace(":10025", f":{port}"))
spamd = [str(Path(sys.executable).with_name("spamd")), "--config", str(config)]

with subprocess.Popen([*spamd, "serve"], stderr=subprocess.PIPE, text=True) as daemon:
    try:
        assert any("ready" in line for line in daemon.stderr), "the daemon did not start"
        for label in ("spam", "ham"):
            subprocess.run([*spamd, "learn", f"--{label}", f"examples/{label}"], check=True)
        with smtplib.SMTP("127.0.0.1", port) as smtp:
            for name in ("offer", "note"):
                text = Path(f"examples/new/{name}.eml").read_bytes().replace(b"\n", b"\r\n")
                smtp.sendmail("sender@example.com", "reader@example.org", text)
    finally:
        daemon.terminate()

for folder, verdict in ((".Junk/new", b"verdict=spam"), ("new", b"verdict=ham")):
    [delivered] = Path("demo/Maildir", folder).iterdir()
    assert verdict in delivered.read_bytes()
for command in (["verify"], ["setup", "postfix"]):
    subprocess.run([*spamd, *command], check=True, stdout=subprocess.DEVNULL)
print("The installed package filters mail.")
