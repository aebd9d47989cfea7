"""From files to training sets. Each function takes NumPy arrays, xarray objects or variables, and alters none."""

from explorer.compute.sunlight import insolation
from explorer.diagnose.keras_files import Layer, ModelSummary, Weight, model_summary
from explorer.training.batching import Batches, batches
from explorer.training.choosing import missing_share, split, valid_samples
from explorer.training.keras_weights import weights

__all__ = [
    "Batches",
    "Layer",
    "ModelSummary",
    "Weight",
    "batches",
    "insolation",
    "missing_share",
    "model_summary",
    "split",
    "valid_samples",
    "weights",
]
