"""Variables, constraints, the agenda, scopes, provenance, and the sympy and z3 tiers."""

from shapeinfer.solver.agenda import Rules
from shapeinfer.solver.elements.probe import Index, Probe
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor

__all__ = ["Index", "Probe", "Rules", "Solver", "Tensor"]
