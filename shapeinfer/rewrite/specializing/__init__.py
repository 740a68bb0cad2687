"""The smallest graph that computes the same, at the sizes that a solution allows."""

from shapeinfer.rewrite.specializing.rounds import relied_on, smallest, unchecked, unenforced

__all__ = ["relied_on", "smallest", "unchecked", "unenforced"]
