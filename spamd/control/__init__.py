"""How commands talk to a running daemon. Light to import: no NumPy, no SQLite."""
