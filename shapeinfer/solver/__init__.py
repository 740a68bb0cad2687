"""Variables, the vocabulary of rules, the agenda and scopes."""

from shapeinfer.solver.agenda import Rules
from shapeinfer.solver.elements.probe import Index, Probe
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor

__all__ = ["Index", "Probe", "Rules", "Solver", "Tensor"]
