"""The smallest graph that computes the same, at the sizes that a solution allows."""

from shapeinfer.rewrite.specializing.rounds import smallest, unenforced

__all__ = ["smallest", "unenforced"]
