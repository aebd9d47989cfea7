"""The weights of a Keras file, as arrays."""

import itertools
from typing import Any

import numpy as np

from explorer.api.store import as_store
from explorer.decode.array import Array
from explorer.diagnose.keras_files import weight_paths
from explorer.errors import ExplorerError
from explorer.store.file import Snapshot


def weights(store: Any) -> dict[str, np.ndarray]:
    """Reads the weights of a Keras file, without Keras.

    Args:
        store: A store, or anything that `explorer.open` takes.

    Returns:
        NumPy arrays by name, in the order of the layers and with Keras's order of axes.

    Example:
        >>> list(training.weights("model.h5"))
        ['dense/kernel:0']
    """

    def read(snapshot: Snapshot) -> dict[str, np.ndarray]:
        if (layers := weight_paths(snapshot)) is None:
            raise ExplorerError(f"{snapshot.name} is not a Keras model: it lists no layers")
        found = {}
        for name, path in itertools.chain.from_iterable(each.items() for each in layers.values()):
            array = Array.at(snapshot, path, raw=True)
            found[name] = array.read(array.select()).astype(array.dtype.newbyteorder("="), copy=False)
        return found

    with as_store(store) as opened:
        return opened.file.consistently(read)
