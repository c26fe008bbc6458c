"""The first release's pickles name modules that have gone. Python asks this finder last."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MODULES = """
    engine engine.embedding engine.layout engine.learner ensemble ensemble.model ensemble.settings
    estimators.mlp.stopping estimators.mlp.weights storage storage.values training
    tables tables.categories tables.columns tables.encoding tables.targets
""".split()  # noqa: SIM905
KEPT = {"History": "deltaprop", "Unsaved": "deltaprop.documents.values"}


class Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        gone = name.startswith("deltaprop.") and name.removeprefix("deltaprop.") in MODULES
        return ModuleSpec(name, self, is_package=True) if gone else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _class_named


def install() -> None:
    sys.meta_path.append(Finder())


def _class_named(name: str) -> Any:
    if name in KEPT:
        return getattr(import_module(KEPT[name]), name)
    if not name[0].isupper():
        raise AttributeError(name)
    return type(name, (import_module("deltaprop.documents.first_pickles").Record,), {})
