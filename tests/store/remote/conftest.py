import pytest

from explorer.store.remote import http_client
from tests.helpers.http_server import FolderServer
from tests.helpers.remote_files import write


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(http_client, "_PAUSES_S", (0.01, 0.01, 0.01))
    write(tmp_path / "a.nc")
    with FolderServer(tmp_path) as server:
        yield server
