"""The websocket behind JupyterLab's tabs."""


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
