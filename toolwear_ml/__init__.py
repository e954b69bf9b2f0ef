"""Tool-wear science as a plain library: no Dagster and no MLflow.

Each public name is imported when it is first used, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolwear_ml.data.folder import open_cutter as open_cutter
    from toolwear_ml.data.folder import open_folder as open_folder
    from toolwear_ml.data.table import load_table as load_table
    from toolwear_ml.errors import InputError as InputError
    from toolwear_ml.evaluation.wear import evaluate_tracker as evaluate_tracker
    from toolwear_ml.records import CutTable as CutTable
    from toolwear_ml.report.tracker_plots import plot_wear as plot_wear
    from toolwear_ml.serving.model import WearModel as WearModel
    from toolwear_ml.simulation import simulate as simulate
    from toolwear_ml.tracker import Tracker as Tracker
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    _MODULES = {
        "open_cutter": "data.folder",
        "open_folder": "data.folder",
        "CutTable": "records",
        "load_table": "data.table",
        "InputError": "errors",
        "evaluate_tracker": "evaluation.wear",
        "plot_wear": "report.tracker_plots",
        "WearModel": "serving.model",
        "simulate": "simulation",
        "Tracker": "tracker",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
