"""The two halves of a size add up to it: `n // 2 + (n + 1) // 2` is `n`."""

from __future__ import annotations

from shapeinfer.dims.expr import Dim, Quotient, Size


def with_halves_joined(size: Size) -> Size:
    """Also `n - n // 2` is `(n + 1) // 2`. The formula gets no longer."""
    if not isinstance(size, Dim) or len(size.terms) < 2:
        return size
    for (atom, *others), factor in size.terms.items():
        if others or not isinstance(atom, Quotient) or not isinstance(atom.bottom, int):
            continue
        half, odd = divmod(atom.bottom, 2)
        if odd or sum(atom.symbols[0] in a.symbols for m in size.terms for a in m) < 2:
            continue
        zero = atom.top // half - atom.dim - (atom.top + half) // atom.bottom
        shorter = size + factor * zero
        if not isinstance(shorter, Dim) or shorter.weight < size.weight:
            return with_halves_joined(shorter)
    return size
