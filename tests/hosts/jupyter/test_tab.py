"""The websocket behind JupyterLab's tabs."""

import pytest

from explorer.decode.devices import resolve
from explorer.hosts.page import Visit
from explorer.hosts.site import Site
from explorer.ui.folder import Folder
from tests.helpers.samples import weather


@pytest.mark.slow
def test_a_tab_that_sends_a_malformed_message_is_disconnected(lab):
    answer_to = """([url, text]) => new Promise((resolve) => {
        const socket = new WebSocket(url);
        socket.onopen = () => socket.send(text);
        socket.onmessage = () => resolve("answered");
        socket.onclose = () => resolve("closed");
    })"""
    url = f"{lab.visit().server.url.replace('http', 'ws', 1)}h5nc/tab"
    texts = ['{"loaded": []}', '{"loaded": 3}', '{"file": null}', "not JSON", '{"loaded": []}']
    answers = [lab.page.evaluate(answer_to, [url, text]) for text in texts]
    assert answers == ["answered", "closed", "closed", "closed", "answered"]


def test_a_file_in_the_address_opens_before_the_first_message_and_only_once(tmp_path):
    weather(tmp_path / "é #1.nc")
    sent = []
    visit = Visit(Site(Folder(str(tmp_path)), None, resolve("cpu")), "lab", lambda content, _: sent.append(content))
    try:
        visit.expect("é #1.nc")
        session = visit._session
        assert session.worker.wait("frame", timeout_s=60) and session.pane.view.path == "/t"
        visit.receive({"file": "é #1.nc"})
        visit.receive({"mount": "1", "loaded": []})
        assert visit._session is session and any('"raster"' in each.get("data", "") for each in sent)
    finally:
        visit.close()
