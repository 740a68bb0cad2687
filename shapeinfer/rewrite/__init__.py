"""Changes to a graph: patches, and what is built on them."""

from shapeinfer.rewrite.formulas import Formulas
from shapeinfer.rewrite.patch import Patch, Ref

__all__ = ["Formulas", "Patch", "Ref"]
