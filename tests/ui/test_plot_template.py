"""The plot that is kept on disk is used only if it is whole."""

import json

import pytest

from explorer.ui import plot_template


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: b"\xff" + data, lambda data: data.replace(b"7", b"8")],
    ids=["empty", "cut short", "not text", "changed"],
)
def test_a_damaged_file_is_made_again(tmp_path, monkeypatch, damage):
    composed, load = [], plot_template._cached_template.__wrapped__
    monkeypatch.setattr(plot_template, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(plot_template, "_compose", lambda: composed.append(1) or json.dumps({"width": 7}))
    assert (load(), load(), len(composed)) == ('{"width": 7}', '{"width": 7}', 1)
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert (load(), load(), len(composed)) == ('{"width": 7}', '{"width": 7}', 2)
