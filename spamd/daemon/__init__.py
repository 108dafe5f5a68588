"""The processes of a running daemon."""
