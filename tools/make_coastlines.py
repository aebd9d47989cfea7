"""Writes explorer/views/coastlines.npz from Natural Earth's land outlines (public domain).

Usage: make_coastlines.py FOLDER, where FOLDER is the unpacked npm package `world-atlas`.
Each array is longitudes and latitudes in thousandths of a degree, as differences from the point before.
A latitude of 99 separates lines.
"""

import json
import sys
from pathlib import Path

import numpy as np

BREAK = np.array([[0.0, 99.0]])


def coastlines(topology_path):
    topology = json.loads(topology_path.read_text())
    lines = []
    for arc in topology["arcs"]:
        points = np.cumsum(arc, axis=0) * topology["transform"]["scale"] + topology["transform"]["translate"]
        # The polygons are closed along the date line and the South Pole, where there is no coast.
        on_edge = (np.abs(points[:, 0]) > 179.999) | (points[:, 1] < -85.6)
        for line in np.split(points, np.flatnonzero(on_edge[:-1] & on_edge[1:]) + 1):
            lines += [line, BREAK] * (len(line) > 1)
    return np.diff(np.rint(np.concatenate(lines).T * 1000).astype(np.int32), prepend=np.int32(0))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    np.savez_compressed(
        Path(__file__).parents[1] / "explorer/views/coastlines.npz",
        coarse=coastlines(folder / "land-110m.json"),
        fine=coastlines(folder / "land-50m.json"),
    )
