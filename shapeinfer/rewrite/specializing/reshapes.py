"""The plainest target that gives a Reshape its result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shapeinfer.dims import Dim, Size, same
from shapeinfer.solution.sizes import Sizes


def targets(
    source: Sequence[Size | None], result: Sequence[Size | None], sizes: Sizes
) -> Iterator[list[Size]]:
    """Targets for a Reshape in which 0 copies a dim, the plainest first.

    Any other dim must not be 0, or it would copy too; and beside -1, none may be.
    """
    copies = [isinstance(a, int | Dim) and same(a, b) for a, b in zip(source, result)]
    copies += [False] * (len(result) - len(copies))
    is_filled = [dim is not None and sizes.proves(dim >= 1) for dim in result]
    plain = [
        0 if copied and not isinstance(dim, int) else dim for dim, copied in zip(result, copies)
    ]
    unsafe = {axis for axis in range(len(result)) if not (is_filled[axis] or copies[axis])}
    computed = [axis for axis, dim in enumerate(plain) if not isinstance(dim, int)]
    if not computed and not unsafe:
        yield _known(plain)
    for rest in dict.fromkeys([*reversed(computed), *unsafe]):
        if all(filled for axis, filled in enumerate(is_filled) if axis != rest):
            yield _known([*plain[:rest], -1, *plain[rest + 1 :]])
    if computed and not unsafe:
        if all(is_filled) or len(computed) > 1:  # onnxruntime turns a lone computed dim into -1
            yield _known(plain)
        yield _known(result)


def _known(dims: Sequence[Size | None]) -> list[Size]:
    return [dim for dim in dims if dim is not None]
