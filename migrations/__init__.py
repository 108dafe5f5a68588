"""The schemas of the two SQLite files, as sqlite-utils migrations."""
