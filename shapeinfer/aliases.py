"""Import paths of earlier releases, and the modules that hold their names now."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_SAME_FAMILY = (
    "arithmetic", "axes", "calls", "casts", "convolution", "logical", "pooling", "recurrent",
    "reshaping", "selecting", "signal", "sources",
)  # fmt: skip
MOVED: dict[str, tuple[str, ...]] = {
    "ops.extended": (),
    **{f"ops.extended.{family}": (f"ops.{family}",) for family in _SAME_FAMILY},
    "ops.extended.linalg": ("ops.matrices", "ops.linalg"),
    "ops.extended.slicing": ("ops.subscripts",),
    "report.entries": ("solution.entries",),
    "report.result": ("api.result",),
    "solver.options": ("options",),
    "typed": ("rewrite.lowering",),
    **{
        f"typed.{part}": (f"rewrite.lowering.{part}",) for part in ("building", "graph", "printing")
    },
    "typed.lowering": ("rewrite.lowering.scopes",),
    "typed.sizes": ("rewrite.lowering.sizes",),
}


class _Aliases:
    """Python asks it last, so it sees only the modules that no file holds."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, path = name.partition(".")
        if package != __package__ or path not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__.partition(".")[2]]:
            names = vars(importlib.import_module(f"{__package__}.{home}"))
            vars(module).update({k: v for k, v in names.items() if not k.startswith("__")})


def install() -> None:
    sys.meta_path.append(_Aliases())
