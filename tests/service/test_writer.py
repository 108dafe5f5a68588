from contextlib import closing

import pytest

from spamd import settings_file
from spamd.lessons import Teaching
from spamd.service.feedback import lesson_of
from spamd.service.writer import Writer
from tests.support.daemon import message
from tests.support.models import query

RAW = message("spam", text="quince")


@pytest.mark.parametrize("loss", ["forget", "restore", "copy", "rollback"])
def test_a_word_that_has_left_the_database_gets_its_text_again(spamd, tmp_path, loss):
    spamd.train(1).run("backup", backup := tmp_path / "backup")
    lesson = lesson_of(RAW, Teaching("spam"))
    with closing(Writer(settings_file.load(str(spamd.config)))) as writer:
        if loss == "rollback":
            with pytest.raises(AssertionError):
                writer.apply([lesson, None])
        else:
            writer.apply([lesson])
            writer.close()
        if loss == "copy":
            spamd.db.write_bytes(backup.read_bytes())
        elif loss != "rollback":
            spamd.run(loss, *([backup] if loss == "restore" else []), input=RAW)
        assert not query(spamd.db, "select * from words where word = 'quince'")
        writer.apply([lesson])
    assert query(spamd.db, "select spam from word_counts where word = 'quince'") == [(1,)]
