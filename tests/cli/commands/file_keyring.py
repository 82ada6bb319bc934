"""A keyring in the file that KEYRING_FILE names, so that no test touches the developer's own."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend


class FileKeyring(KeyringBackend):
    priority = 5

    @property
    def _file(self):
        return Path(os.environ["KEYRING_FILE"])

    def get_password(self, service, user):
        return json.loads(self._file.read_text()).get(user) if self._file.exists() else None

    def set_password(self, service, user, key):
        self._file.write_text(json.dumps({user: key}))

    def delete_password(self, service, user):
        self._file.unlink()
