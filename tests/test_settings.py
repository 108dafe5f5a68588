import re
import tomllib

import pytest

from spamd import settings_file
from spamd.errors import SettingsError
from spamd.settings import Settings
from spamd.verdict import Verdict
from tests.support.needs import ROOT


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "config.toml").write_bytes(text.encode(encoding))
    return settings_file.load(str(tmp_path / "config.toml"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[smtp]\nnexthop = 'x'", "smtp.nexthop; did you mean smtp.next_hop?"),
        ("spam_at = 3", "did you mean scoring.spam_at?"),
        ("[scoring]\nspam_at = '5'", "scoring.spam_at: expected `float`"),
        ("[scoring]\nspam_at = nan", "scoring.spam_at"),
        ("[scoring]\nmodel = 'best'", 'scoring.model: write "weighted" or "multinomial"'),
        ("workers =\xa02", "retype the no-break space"),
        ("# é\r\n[smtp]\r\nlisten = “a”", "retype the left double quotation mark"),
        ("[scoring]\nunsure_at = 6", "scoring.unsure_at is above"),
        ("[scoring]\nreject_at = 4", "scoring.reject_at is below"),
        ("workers = 0", "workers"),
        ("[smtp]\nlisten = '10025'", "smtp.listen: '10025' is no address"),
        ("[smtp]\nnext_hop = '127.0.0.1:25'", "smtp.next_hop"),
        ("[smtp]\nnext_hop = 'smtp://127.0.0.1:10025'", "a loop"),
        ("[spamc]\nclients = ['lan']", "spamc.clients"),
        ("[actions]\nsubject_tag = 'a\\nb'", "actions.subject_tag"),
        ("[smtp\n", "line 1"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, complaint):
    with pytest.raises(SettingsError, match=re.escape(complaint)):
        load(tmp_path, text)


def test_a_file_from_a_windows_editor_loads_or_names_the_cause(tmp_path):
    assert load(tmp_path, "workers = 3\r\n", "utf-8-sig").workers == 3
    with pytest.raises(SettingsError, match="save it as UTF-8"):
        load(tmp_path, "workers = 3\r\n", "utf-16")


def test_paths_are_relative_to_the_file(tmp_path):
    settings = load(tmp_path, "[store]\npath = 'a.db'\n[smtp]\nnext_hop = 'maildir:mail'")
    assert settings.store.path == f"{tmp_path}/a.db"
    assert settings.control.socket == f"{tmp_path}/a.db-control"
    assert settings.smtp.next_hop == f"maildir:{tmp_path}/mail"


def test_which_database_is_meant(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert settings_file.load(None).store.path == f"{tmp_path}/spamd/spamd.db"
    assert load(tmp_path, "").store.path == "/var/lib/spamd/spamd.db"
    monkeypatch.setenv("SPAMD_DB", "/second.db")
    assert load(tmp_path, "[store]\npath = 'third.db'").store.path == "/second.db"
    assert settings_file.load(None, "/first.db").store.path == "/first.db"


def test_a_low_spam_threshold_takes_the_unsure_one_along(tmp_path):
    assert load(tmp_path, "[scoring]\nspam_at = 1").scoring.unsure_at < 1


def test_the_example_shows_every_setting_and_changes_no_default(tmp_path):
    text = (ROOT / "config.example.toml").read_text()
    table = tomllib.loads(re.sub(r"(?m)^#(?=\[|\w+ = )", "", text))
    shown = [f"{name}.{key}" for name, keys in table.items() if name != "workers" for key in keys]
    assert sorted(["workers", *shown]) == sorted(settings_file.all_keys())
    loaded = load(tmp_path, text)
    for section in set(Settings.__struct_fields__) - {"store", "control"}:
        assert getattr(loaded, section) == getattr(Settings(), section)


@pytest.mark.parametrize(
    ("kind", "score", "shown"),
    [("unsure", 4.97, "4.9"), ("spam", 5.01, "5.0"), ("ham", -0.01, "0.0")],
)
def test_a_shown_score_never_rounds_across_the_threshold(kind, score, shown):
    assert Verdict(kind, score, 0.5, "").shown_score(5.0) == shown
