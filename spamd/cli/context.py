"""What every command is given: the settings, read when first asked for."""

import os
from functools import cached_property

from spamd import settings_file
from spamd.settings import Settings


class Context:
    def __init__(self, config: str | None, database: str | None) -> None:
        self.config_path = settings_file.find(config)
        self._database = database

    def read_settings(self) -> Settings:
        return settings_file.load(self.config_path, self._database)

    @cached_property
    def settings(self) -> Settings:
        return self.read_settings()

    @property
    def database(self) -> str:
        return self.settings.store.path

    @property
    def owns_database(self) -> bool:
        """Whether this user may use the database directly, or could create it."""
        path = self.database
        while not os.path.lexists(path):
            path = os.path.dirname(path)
        return os.access(path, os.R_OK | os.W_OK) or os.stat(path).st_uid == os.geteuid()
