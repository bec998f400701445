"""Evidence of depression symptoms in post histories, and early decisions on whom a professional should look at.

A research and review aid: it states no diagnosis. Names are imported on first use, so that the command starts fast.
"""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from symptrace.api.compare import compare as compare
    from symptrace.api.convert import convert as convert
    from symptrace.api.demo import demo as demo
    from symptrace.api.describe import describe as describe
    from symptrace.api.download import download as download
    from symptrace.api.erisk import erisk as erisk
    from symptrace.api.evaluate import evaluate as evaluate
    from symptrace.api.explain import explain as explain
    from symptrace.api.features import features as features
    from symptrace.api.predict import predict as predict
    from symptrace.api.replay import replay as replay
    from symptrace.api.screen import screen as screen
    from symptrace.api.search import search as search
    from symptrace.api.serve import serve as serve
    from symptrace.api.study import study_add as study_add
    from symptrace.api.study import study_export as study_export
    from symptrace.api.study import study_list as study_list
    from symptrace.api.study import study_protocol as study_protocol
    from symptrace.api.study import study_rescore as study_rescore
    from symptrace.api.study import study_withdraw as study_withdraw
    from symptrace.api.study_imports import study_import as study_import
    from symptrace.api.study_imports import study_imports as study_imports
    from symptrace.api.study_imports import study_undo_import as study_undo_import
    from symptrace.api.train import train as train
    from symptrace.detection.model import Model as Model
    from symptrace.detection.model import load_model as load_model
    from symptrace.exceptions import InputError as InputError
    from symptrace.methods.base import Method as Method
    from symptrace.methods.base import Scores as Scores
    from symptrace.methods.contract import ContractError as ContractError
    from symptrace.methods.contract import check_method as check_method

_MODULE_BY_EXPORT = {
    "convert": "api.convert",
    "screen": "api.screen",
    "train": "api.train",
    "predict": "api.predict",
    "replay": "api.replay",
    "explain": "api.explain",
    "evaluate": "api.evaluate",
    "features": "api.features",
    "describe": "api.describe",
    "compare": "api.compare",
    "search": "api.search",
    "erisk": "api.erisk",
    "study_add": "api.study",
    "study_export": "api.study",
    "study_list": "api.study",
    "study_protocol": "api.study",
    "study_rescore": "api.study",
    "study_withdraw": "api.study",
    "study_import": "api.study_imports",
    "study_imports": "api.study_imports",
    "study_undo_import": "api.study_imports",
    "serve": "api.serve",
    "demo": "api.demo",
    "download": "api.download",
    "load_model": "detection.model",
    "Model": "detection.model",
    "Method": "methods.base",
    "Scores": "methods.base",
    "check_method": "methods.contract",
    "ContractError": "methods.contract",
    "InputError": "exceptions",
}
__all__ = list(_MODULE_BY_EXPORT)

# Under memory pressure, Polars spills frames to /var/tmp, where a killed process leaves them. No option disables that,
# but it spills only frames of at least this size.
os.environ["POLARS_OOC_SPILL_MIN_BYTES"] = str(sys.maxsize)
if "polars" in sys.modules:  # it may have read its environment already
    sys.modules["polars"].Config.reload_env_vars()


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_EXPORT:
        raise AttributeError(f"module 'symptrace' has no attribute {name!r}")
    return getattr(import_module(f"symptrace.{_MODULE_BY_EXPORT[name]}"), name)


def __dir__() -> list[str]:
    return __all__
