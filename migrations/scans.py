"""The schema of the scan statistics' file. Append; never edit a step."""

from sqlite_utils import Database, Migrations

migrations = Migrations("scans")


@migrations()
def tallies_and_history(db: Database) -> None:
    for statement in (
        """create table tallies (
            name text not null, start integer not null, key text not null, n integer not null,
            primary key (name, start, key)) without rowid""",
        """create table history (
            number integer primary key autoincrement, identity blob not null, at real not null,
            hook text not null, verdict text not null, score real not null, category text,
            sender text not null, subject text not null, label text)""",
        "create index history_by_identity on history (identity)",
        """create table tokens (
            number integer primary key, upto integer not null, tokenizer integer not null,
            tokens blob not null)""",
    ):
        db.execute(statement)
