"""The messages between Python and the page keep to their declared types, in both directions."""

import collections.abc
import inspect
import json
import runpy
import types
import typing
from pathlib import Path

import numpy as np
import pytest

from explorer.errors import ExplorerError
from explorer.ui import messages
from explorer.ui.bridge import Bridge
from explorer.ui.components.browser import Browser
from explorer.ui.components.inspector import Inspector
from explorer.ui.components.viewer import Viewer
from explorer.ui.detail_panel import DetailPanel
from explorer.ui.finder import Finder
from explorer.ui.formula_bar import FormulaBar
from explorer.ui.page import PanelPage
from explorer.ui.share_menu import ShareMenu
from explorer.ui.step_sender import StepSender
from tests.helpers.samples import weather

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "make_message_types.py"))
ARRAY_TYPES = {"float64": "Float64Array", "uint8": "Uint8Array", "uint32": "Uint32Array"}


@pytest.fixture
def app(tmp_path):
    weather(tmp_path / "other.nc", shift=1)
    page = PanelPage(weather(tmp_path / "air.nc"))
    page.session.worker.wait()
    yield page
    page.session.close()


def conforms(value, hint):
    """Whether a value has a declared type. msgspec cannot tell, because it takes no union of TypedDicts."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if typing.is_typeddict(hint):
        fields = typing.get_type_hints(hint, include_extras=True)
        has_keys = isinstance(value, dict) and hint.__required_keys__ <= value.keys() <= fields.keys()
        return has_keys and all(conforms(each, fields[name]) for name, each in value.items())
    if origin in (typing.Union, types.UnionType, typing.NotRequired):
        return any(conforms(value, each) for each in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is typing.Annotated:
        return isinstance(value, np.ndarray) and ARRAY_TYPES[value.dtype.name] in arguments[1]
    if origin in (dict, collections.abc.Mapping):
        return isinstance(value, dict) and all(conforms(each, arguments[1]) for each in value.values())
    if origin and isinstance(value, list | tuple):
        items = arguments if origin is tuple else arguments * len(value)
        return len(items) == len(value) and all(map(conforms, value, items))
    return not origin and isinstance(value, int | float if hint is float else hint)


def test_the_scripts_types_are_up_to_date():
    written = TOOL["TARGET"].read_text(encoding="utf-8")
    wanted = TOOL["typescript"](TOOL["SOURCE"].read_text(encoding="utf-8"))
    assert written == wanted, "run python tools/make_message_types.py"


def test_the_translation_keeps_what_is_optional_and_refuses_what_it_does_not_know():
    source = "class A(TypedDict):\n a: list[int | None]\n b: NotRequired[tuple[str, Literal['x', 1]]]\n"
    source += "class B(A, total=False):\n c: dict[str, bool]"
    assert "".join(TOOL["typescript"](source).split()).endswith(
        'exportinterfaceA{a:Array<number|null>;b?:[string,"x"|1];}exportinterfaceBextendsA{c?:Record<string,boolean>;}'
    )
    with pytest.raises(ValueError, match=r"set\[int\] has no twin"):
        TOOL["typescript"]("A: TypeAlias = set[int]")


@pytest.mark.parametrize(
    ("classes", "actions"),
    [
        ((Viewer, FormulaBar, Finder, ShareMenu, StepSender, DetailPanel), messages.ViewerAction),
        ((Browser,), messages.BrowserAction),
        ((Inspector,), messages.InspectorAction),
    ],
)
def test_each_action_has_a_handler_that_takes_its_fields(classes, actions):
    declared = messages.actions_by_name(actions)
    handlers = {name[3:]: method for each in classes for name, method in vars(each).items() if name.startswith("on_")}
    assert {*handlers, "ready"} == set(declared)
    for name, action in declared.items():
        fields = typing.get_type_hints(action)
        _, *parameters = inspect.signature(handlers.get(name, classes[0].on_ready)).parameters.values()
        assert {"action", *(each.name for each in parameters)} == set(fields)
        for each in parameters:
            assert each.annotation in (fields[each.name], fields[each.name] | None)
            assert each.name in action.__required_keys__ or each.default is not each.empty


def test_all_that_is_sent_has_its_declared_type(app):
    sent = []
    for component in (app.viewer, app.browser, app.inspector):
        component.listeners.append(sent.append)
        component.receive({"action": "ready"})
    for component, action, fields in [
        (app.browser, "search", {"text": "temp"}),
        (app.viewer, "hover", {"x": 50, "y": 50}),
        (app.viewer, "pin", {"x": 50, "y": 50}),
        (app.viewer, "code", {"purpose": "values"}),
        (app.viewer, "save_workspace", {}),
        (app.inspector, "tab", {"name": "Storage"}),
        (app.inspector, "what_if", {"values": {"codec": "zstd"}}),
        (app.inspector, "tab", {"name": "File"}),
        (app.inspector, "check", {}),
        (app.inspector, "compare", {"values": {"file": "other.nc"}}),
        (app.inspector, "show_difference", {"path": "/t"}),
        (app.viewer, "change", {"fields": {"kind": "line", "other": None}}),
        (app.viewer, "change", {"fields": {"kind": "table"}}),
        (app.viewer, "select", {"path": "/height"}),
    ]:
        before = len(sent)
        component.receive({"action": action, **fields})
        app.session.worker.wait()
        assert len(sent) > before and not app.pane.notes, action
    assert [message for message in sent if not conforms(message, messages.ToScript)] == []
    assert not conforms({"changes": {"notices": {"notes": [1], "progress": []}}}, messages.ToScript)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"action": "step", "axis": 0, "position": "2"}, "Expected `int`, got `str` - at `$.position`"),
        ({"action": "step", "axis": 0, "position": 2.5}, "Expected `int`, got `float`"),
        ({"action": "step", "axis": 0}, "missing required field `position`"),
        ({"action": "step", "axis": 0, "position": 2, "speed": 1}, "no field 'speed'"),
        ({"action": "code", "purpose": "fun"}, "'fun' - at `$.purpose`"),
        ({"action": "search", "text": "t"}, "unknown action 'search'"),
        ({"action": "msg", "callback": 1}, "unknown action 'msg'"),
        ({"action": ["step"]}, "unknown action ['step']"),
        ("step", "unknown action None"),
    ],
)
def test_a_malformed_action_changes_nothing_and_the_page_is_told_why(app, message, reason):
    before = app.pane.view
    app.viewer.receive(message)
    [note] = app.viewer.state["notices"]["notes"]
    assert reason in note and app.pane.view == before


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ({"mount": "a"}, "missing required field `loaded`"),
        ({"name": "viewer"}, "missing required field `message`"),
        ({"name": "toolbar", "message": {"action": "ready"}}, "no component 'toolbar'"),
        ([], "Expected `object`, got `array`"),
    ],
)
def test_the_bridge_refuses_a_malformed_message(app, content, reason):
    with pytest.raises(ExplorerError, match=reason):
        Bridge(app, print).receive(content)


def test_a_script_gets_the_whole_state_when_it_is_mounted_and_then_only_changes(app):
    sent, carried = [], []
    app.viewer.listeners.append(sent.append)
    bridge = Bridge(app, lambda content, buffers: carried.append(content))
    assert not sent and not carried
    bridge.receive({"mount": "a", "loaded": []})
    assert {"host", "template", "tools", "frame", "summary"} <= sent.pop()["changes"].keys()
    _bokeh, sources, *states = carried
    assert "components" in sources["data"] and app.viewer.state["tools"]["title"] in json.dumps(states)
    bridge.receive({"name": "viewer", "message": {"action": "step", "axis": 0, "position": 2}})
    app.session.worker.wait()
    assert {name for message in sent for name in message.get("changes", ())} == {"frame", "ahead", "summary", "history"}


def test_panel_is_given_no_state_as_parameters(app):
    for component in (app.viewer, app.browser, app.inspector):
        assert component.state and not component.state.keys() & set(component.get_root().data.properties())
