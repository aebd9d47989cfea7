"""Writes explorer/views/coastlines.npz from Natural Earth's land outlines and countries (public domain).

Usage: make_coastlines.py FOLDER, where FOLDER is the unpacked npm package `world-atlas`.
Each array is longitudes and latitudes in thousandths of a degree, as differences from the point before.
A latitude of 99 separates lines.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

BREAK = np.array([[0.0, 99.0]])


def coastlines(topology_path):
    topology = json.loads(topology_path.read_text())
    return packed(topology, topology["arcs"])


def borders(topology_path):
    """A border is an arc that two countries share."""
    topology, users = json.loads(topology_path.read_text()), Counter()
    for country in topology["objects"]["countries"]["geometries"]:
        polygons = country["arcs"] if country["type"] == "MultiPolygon" else [country["arcs"]]
        users.update({max(arc, ~arc) for polygon in polygons for ring in polygon for arc in ring})
    return packed(topology, [arc for number, arc in enumerate(topology["arcs"]) if users[number] > 1], subdivided)


def packed(topology, arcs, refine=np.asarray):
    lines = []
    for arc in arcs:
        points = np.cumsum(arc, axis=0) * topology["transform"]["scale"] + topology["transform"]["translate"]
        # The polygons are closed along the date line and the South Pole, where there is no coast.
        on_edge = (np.abs(points[:, 0]) > 179.999) | (points[:, 1] < -85.6)
        for line in np.split(points, np.flatnonzero(on_edge[:-1] & on_edge[1:]) + 1):
            lines += [refine(line), BREAK] if len(line) > 1 else []
    return np.diff(np.rint(np.concatenate(lines).T * 1000).astype(np.int32), prepend=np.int32(0))


def subdivided(line):
    """A border along a parallel is stored as its two ends, but is a curve on most maps. It gets a point each degree."""
    counts = np.ceil(np.abs(np.diff(line, axis=0)).max(axis=1)).clip(1).astype(int)
    counts[counts > 180] = 1  # It crosses the date line.
    steps = np.concatenate([*(n + np.arange(count) / count for n, count in enumerate(counts)), [len(counts)]])
    return np.stack([np.interp(steps, np.arange(len(line)), side) for side in line.T], axis=1)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    np.savez_compressed(
        Path(__file__).parents[1] / "explorer/views/coastlines.npz",
        coarse=coastlines(folder / "land-110m.json"),
        fine=coastlines(folder / "land-50m.json"),
        coarse_borders=borders(folder / "countries-110m.json"),
        fine_borders=borders(folder / "countries-50m.json"),
    )
