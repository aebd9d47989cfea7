"""Keeps what a survey found in the disk cache, so that a later process looks only at the files that are new to it."""

import math
import os
import re
from typing import Any

import numpy as np

from explorer.disk_cache import folder, keys
from explorer.series.survey import Form, Survey, SurveyedFile
from explorer.store.confinement import Confinement
from explorer.store.source import Source, Version, stamp_on_opening

LEAST_FILES = 8
"""Fewer local files are surveyed as quickly as their entry is found."""
_TIMES = ("times", "stored_times")


class SavedSurvey:
    """A row for each file, which names its `kind`: all that the survey found in it, except the values of its times."""

    def __init__(self, survey: Survey, first: Source) -> None:
        self._survey = survey
        # Any name would be correct, as each row proves its file. This one stays while files come and go.
        self._name = keys.name_of(
            ("survey", re.sub(r"\d+", "", os.path.normpath(first.path or first.name)), survey.subject)
        )

    def load(self, files: list[tuple[Source, Version | None]], confinement: Confinement) -> list[SurveyedFile | None]:
        """None for each file that was not saved in that version."""
        saved, wanted = self._name and folder.load(self._name), self._survey.wanted
        # A longer series has less looked up in each file, so an earlier survey may have more than is wanted now.
        if not (
            saved and wanted.items() <= saved["wanted"].items() and {*self._survey.digested} <= {*saved["digested"]}
        ):
            return [None] * len(files)
        forms = [Form.restated(each) for each in saved["forms"]]
        kinds = [self._kind(each, forms) for each in saved["kinds"]]
        rows, data = {token: (kind, start) for token, kind, start in saved["rows"].tolist()}, saved["times"]

        def restored(source: Source, version: Version | None) -> SurveyedFile | None:
            if not (version and (row := rows.get(version.token(source)))):
                return None
            if source.path and not (confinement.allows(source.path) and stamp_on_opening(source.path) == version.stamp):
                return None
            (shared, layout), start = kinds[row[0]], row[1]
            file = SurveyedFile(source, version, **shared)
            for field, path, dtype, shape in layout:
                values = getattr(file, field)[path] = np.ndarray(shape, dtype, data, start)
                start += _padded(values.nbytes)
            return file

        return [restored(*each) for each in files]

    def save(self, files: list[SurveyedFile]) -> None:
        forms: dict[int, tuple[int, Form]] = {}
        kinds: dict[Any, int] = {}
        rows, data = [], bytearray()
        for file in files:
            if file.problem or not (token := file.version and file.version.token(file.source)):
                continue
            times = [(field, path, each) for field in _TIMES for path, each in getattr(file, field).items()]
            if any(each.dtype.hasobject for *_, each in times) or not all(e.statement for e in file.forms.values()):
                continue
            kind = (
                tuple(file.shapes.items()),
                tuple((path, forms.setdefault(id(each), (len(forms), each))[0]) for path, each in file.forms.items()),
                tuple((path, each and each.hex()) for path, each in file.digests.items()),
                tuple((field, path, each.dtype.str, each.shape) for field, path, each in times),
            )
            rows.append((token, kinds.setdefault(kind, len(kinds)), len(data)))
            for *_, each in times:
                data += each.tobytes().ljust(_padded(each.nbytes), b"\0")
        if self._name and rows and not self._survey.is_doubtful:
            value = {
                "wanted": self._survey.wanted,
                "digested": self._survey.digested,
                "forms": [(*each.statement, each.calendar) for _, each in forms.values()],
                "kinds": list(kinds),
                "rows": np.array(rows, np.uint64),
                "times": np.frombuffer(data, np.uint8),
            }
            folder.save(self._name, value)

    def _kind(self, saved: list[Any], forms: list[Form]) -> tuple[dict[str, Any], list[Any]]:
        (shapes, numbers, digests, layout), survey = saved, self._survey
        shared = {
            "shapes": {path: tuple(shape) for path, shape in shapes if path in survey.wanted},
            "forms": {path: forms[number] for path, number in numbers if path in survey.wanted},
            "digests": {path: each and bytes.fromhex(each) for path, each in digests if path in survey.digested},
        }
        return shared, [(field, path, np.dtype(dtype), tuple(shape)) for field, path, dtype, shape in layout]


def _padded(size: int) -> int:
    return 8 * math.ceil(size / 8)
