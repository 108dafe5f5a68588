"""Check, learn, forget and report: what every server and command calls."""
