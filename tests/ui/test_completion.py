"""The names that are offered while a formula is typed."""

import h5py
import pytest

import explorer
from explorer.ui.completion import completions


@pytest.mark.parametrize(
    ("text", "word", "options"),
    [
        ("2 * Te", "Te", ["temp"]),
        ("temp + hyp", "hyp", ["hypot("]),
        ("np.sqr", "sqr", ["sqrt("]),
        ("temp.ano", "ano", ["anomaly("]),
        ("temp.sel(time='a.b').area", "area", ["area_mean("]),
        ("obs.", "", ["depth"]),
        ("sea", "sea", ["var('/sea level')"]),
        ("temp", "temp", []),
        ("temp.mean('te", "te", []),
        ("temp * 1.", "", []),
    ],
)
def test_completions(tmp_path, text, word, options):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["temp"] = file["obs/depth"] = file["sea level"] = [1.0]
    with explorer.open(tmp_path / "a.h5") as store:
        assert completions(store.file.snapshot(), text) == {"before": text, "word": word, "options": options}
