"""Drives the installed Firefox through WebDriver BiDi. Playwright drives only a build of its own."""

import base64
import io
import itertools
import json
from contextlib import closing, contextmanager

from PIL import Image
from websocket import create_connection

from tests.helpers.panel_serve import free_port
from tests.helpers.processes import PATIENCE_S, running, until
from tests.helpers.programs import find_program

_FIND = """const all = (top) => [...top.querySelectorAll("*")].flatMap((each) =>
    each.shadowRoot ? [each, ...all(each.shadowRoot)] : [each]);
const find = (selector) => all(document).find((each) => each.matches(selector) && each.checkVisibility());"""


class Firefox:
    def __init__(self, socket):
        self._socket, self._numbers = socket, itertools.count()
        self.errors = []
        """Those that the page's scripts have raised."""
        self._call("session.new", capabilities={"alwaysMatch": {"unhandledPromptBehavior": {"default": "accept"}}})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.create", type="tab")["context"]
        self._call("browsingContext.setViewport", context=self._context, viewport={"width": 1600, "height": 1000})

    def _call(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (answer := json.loads(self._socket.recv())).get("id") != number:
            if answer["params"]["type"] == "javascript" and answer["params"]["level"] == "error":
                self.errors.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def reload(self):
        self.evaluate("window.isOld = true")
        self._call("browsingContext.reload", context=self._context, wait="complete")
        self.wait_for("!window.isOld")

    def evaluate(self, expression):
        """In the expression, `find(selector)` is the first visible match, through any shadow roots."""
        script = f"(async () => {{ {_FIND} return JSON.stringify(await ({expression}) ?? null); }})()"
        answer = self._call("script.evaluate", expression=script, target={"context": self._context}, awaitPromise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def wait_for(self, expression):
        return until(lambda: self.evaluate(expression), expression)

    def _act(self, source, *actions):
        self._call(
            "input.performActions", context=self._context, actions=[{"type": source, "id": source, "actions": actions}]
        )

    def press(self, key):
        self._act("key", {"type": "keyDown", "value": key}, {"type": "keyUp", "value": key})

    def move(self, x, y):
        self._act("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)})

    def scroll(self, x, y, pixels):
        self._act("wheel", {"type": "scroll", "x": round(x), "y": round(y), "deltaX": 0, "deltaY": pixels})

    def click(self, selector, times=1):
        box = self.wait_for(f"find({selector!r})?.getBoundingClientRect()")
        self.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self._act("pointer", *[{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}] * times)

    def screenshot(self):
        picture = self._call("browsingContext.captureScreenshot", context=self._context)["data"]
        return Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB")


@contextmanager
def running_firefox(profile):
    """It saves downloads in the profile's folder."""
    port = free_port()
    # Requests for other hosts go to a proxy that is not there. Loopback never uses a proxy.
    settings = {"network.proxy.type": 1, "network.proxy.socks": "127.0.0.1", "network.proxy.socks_port": free_port()}
    settings |= {"browser.download.folderList": 2, "browser.download.dir": str(profile)}
    settings |= {"browser.download.alwaysOpenPanel": False}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items()]
    (profile / "user.js").write_text("".join(lines))
    words = [find_program("firefox", "firefox-esr"), "--headless", "--no-remote", "--profile", profile]
    with running([*words, "--remote-debugging-port", port], port):
        until((profile / "WebDriverBiDiServer.json").exists, "Firefox takes commands")
        address = f"ws://127.0.0.1:{port}/session"
        with closing(create_connection(address, timeout=PATIENCE_S, suppress_origin=True)) as socket:
            yield Firefox(socket)
