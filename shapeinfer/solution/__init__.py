"""The solved model, read-only: facts of every scope, requirements, risks and derivations.

The packages above know the solver through these classes alone.
"""

from shapeinfer.solution.checking import Agreement, Checker
from shapeinfer.solution.scopes import Scope
from shapeinfer.solution.sizes import Sizes
from shapeinfer.solution.solution import Solution

__all__ = ["Agreement", "Checker", "Scope", "Sizes", "Solution"]
