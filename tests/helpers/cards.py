"""The GPU device for tests: on the host stand-in, or with H5NC_TEST_REAL_GPU=1 on the machine's own card."""

import contextlib
import importlib
import os
import shutil
import sys
from pathlib import Path

import pytest

from explorer.decode.gpu import client
from explorer.decode.gpu.auto import AUTO
from explorer.decode.gpu.device import GPU

REAL = os.environ.get("H5NC_TEST_REAL_GPU") == "1"
CAN_RUN = REAL or (sys.platform == "linux" and bool(shutil.which("c++"))) or os.environ.get("CI") == "true"
stand_in_only = pytest.mark.skipif(REAL, reason="it needs the stand-in, since it would fault a real card")
_imported = {}
"""The stand-in's modules. Ours keep the first that they import, so later tests must get the same ones."""


def reset():
    AUTO.wait()
    GPU.stop()
    AUTO.forget()


@contextlib.contextmanager
def stand_in(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).with_name("stand_in"))
        patch.setenv("STAND_IN_TROUBLE", str(folder))
        patch.setattr(client, "SLOT_BYTES", 2**23)
        names = ("cupy", "nvidia", "nvidia.libnvcomp")
        for name in names:
            patch.delitem(sys.modules, name, raising=False)
        sys.modules.update(_imported)
        yield
        _imported.update({name: sys.modules.pop(name) for name in names if name in sys.modules})
    importlib.invalidate_caches()


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """Gives the folder in which a file's name tells the stand-in how to fail."""
    if not CAN_RUN:
        pytest.skip("the GPU's host stand-in needs Linux and a C++ compiler")
    folder = tmp_path_factory.getbasetemp() / "card"
    folder.mkdir(exist_ok=True)
    reset()
    with contextlib.nullcontext() if REAL else stand_in(folder):
        yield folder
        notice = GPU.notice
        reset()
    assert not notice, "the CPU stood in for the GPU, so the tests did not try it"


@pytest.fixture(scope="module")
def devices(request):
    if CAN_RUN:
        request.getfixturevalue("card")
    return ["cpu", "gpu"] if CAN_RUN else ["cpu"]


@pytest.fixture
def trouble(card):
    """Makes the stand-in fail in the named way. The test gets a worker of its own."""
    reset()
    made = []
    yield lambda name: (made.append(card / name), made[-1].touch())
    for path in set(made):
        path.unlink()
    reset()
