"""Every name that the docs and examples of 0.1.0 showed is still there, at the same import path."""

import inspect
import operator
import pkgutil
import re

import pytest

import explorer
from explorer.hosts.demo import write_demo

PARAMETERS = {
    "explorer:open": "source device errors storage_options scheduler",
    "explorer:explore": "source path link workspace height device storage_options",
    "explorer:check": "scheduler",
    "explorer:diff": "rtol atol ignore scheduler",
    "explorer:rewrite": "purpose chunks codec level shuffle fletcher32 contiguous keep_bits variables memory_mb force"
    " encoding",
    "explorer:Job": "on_progress",
    "explorer:Job.cancel": "",
    "explorer:Store.to_pandas": "paths key",
    "explorer:Store.to_arrow": "paths key",
    "explorer:Group.to_xarray": "",
    "explorer:Variable.read": "key errors job",
    "explorer:Variable.stats": "key errors job",
    "explorer:Variable.overview": "shape key how errors job",
    "explorer:Variable.reduce": "how dims",
    "explorer:Variable.to_cupy": "key dtype",
    "explorer:Variable.to_pandas": "key",
    "explorer:Variable.to_arrow": "key",
    "explorer:Variable.to_dask": "",
    "explorer:Variable.to_xarray": "",
    "explorer:Variable.__array__": "dtype",
    "explorer:Variable.__dlpack__": "",
    "explorer.api.explain:sizes": "",
    "explorer.api.explain:chunk_map": "variable key",
    "explorer.api.explain:read_costs": "variable key",
    "explorer.api.explain:journey": "variable key",
    "explorer.api.explain:what_if": "variable",
    "explorer.formats:encode": "content_type tidy labels",
    "explorer.formats:decode": "data content_type",
    "explorer.formats:dumps": "value",
    "explorer.formats:loads": "text",
    "explorer.formats:register": "kind to_state from_state",
    "explorer.training:valid_samples": "predictors targets threshold large_fill",
    "explorer.training:split": "n test_size method seed",
    "explorer.training:batches": "batch_size indices shuffle seed drop_last memory_mb",
    "explorer.training:insolation": "times lat lon solar_constant daily",
    "explorer.training:weights": "",
    "explorer.training:model_summary": "",
    "explorer.hosts.demo:write_demo": "",
    "explorer.ui.browser:StoreBrowser": "",
    "explorer.ui.inspector:EncodingInspector": "",
    "explorer.ui.viewer:ArrayViewer": "",
    "explorer.views.view:View": "path kind index zoom cmap projection x y",
}
ERRORS = "ExplorerError", "DamagedDataError", "FileChangedError", "SeriesWarning"
ATTRIBUTES = {
    "store": "notes device.notice file.snapshot children __enter__",
    "store['t2m']": "shape dims dtype attrs encoding raw problem kind",
    "store['t2m'].stats()": "min max mean std count missing",
    "explain.what_if(store['t2m'], codec='zstd')": "stored_bytes command",
    "app": "selection view show_view browser viewer.session inspector save_workspace servable close",
    "app.widget()": "path index position observe",
}
ENCODING = (
    "dtype source original_shape contiguous chunksizes preferred_chunks zlib complevel shuffle fletcher32 compression"
    " _FillValue scale_factor add_offset type byte_order layout filters chunk_count stored_bytes logical_bytes decoder"
    " notes"
)
COMMANDS = {
    "view": "--demo --root --address --prefix --allow-origin --no-token",
    "info": "--json --typed --storage-option",
    "stats": "--select --raw --json --errors --device --scheduler",
    "export": "--select --raw --format --tidy --labels --force -o",
    "plot": "--select --view -o",
    "check": "--json --scheduler",
    "diff": "--json --ignore --rtol --atol --scheduler",
    "explain sizes": "--json",
    "explain chunks": "--select --verify",
    "explain cost": "--select",
    "explain cell": "--select",
    "explain what-if": "--for --codec --level",
    "rewrite": "--for --chunks --codec --level --shuffle --no-shuffle --fletcher32 --no-fletcher32 --contiguous"
    " --keep-bits --variables --memory --force",
    "doctor": "--help",
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_function_keeps_its_path_and_parameters(name):
    assert set(PARAMETERS[name].split()) <= set(inspect.signature(pkgutil.resolve_name(name)).parameters)


def test_errors_keep_their_names():
    assert all(issubclass(getattr(explorer, name), Exception) for name in ERRORS)


def test_objects_keep_their_attributes(tmp_path):
    climate, detector = write_demo(tmp_path)
    app = explorer.explore(climate)
    names = {"store": explorer.open(climate), "app": app, "explain": pkgutil.resolve_name("explorer.api.explain")}
    for expression, attributes in ATTRIBUTES.items():
        value = eval(expression, names)
        operator.attrgetter(*attributes.split())(value)  # Raises if one is gone.
    app.close()
    assert set(ENCODING.split()) <= set(names["store"]["t2m"].encoding)
    assert detector.name == "detector.nxs"


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_keeps_its_options(h5nc, command):
    status, output, _ = h5nc(*command.split(), "--help")
    assert status == 0
    assert set(COMMANDS[command].split()) <= set(re.findall(r"-[\w-]+", output.decode()))
