"""`python -m spamd`."""

from spamd.cli import main

main()
