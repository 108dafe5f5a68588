"""The counts, the lessons and the scan statistics, in SQLite and in memory."""
