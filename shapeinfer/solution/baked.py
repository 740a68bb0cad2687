"""Sizes that an export baked in. `shapeinfer dynamic` frees them; another size only hides them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from shapeinfer.dims import Symbol, Test, symbols_of
from shapeinfer.dims.expr import Compare, Junction
from shapeinfer.graph import Label
from shapeinfer.ops.reshaping import Reshape
from shapeinfer.options import Dims, clean_label
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Deduction
from shapeinfer.solver.tensor import Tensor
from shapeinfer.words import flag, typed_dims


def is_baked(inference: Inference, test: Test, causes: Sequence[Deduction]) -> bool:
    """Whether a number in the file, which is no count of a weight's channels, makes the demand."""
    symbols = symbols_of(test)
    steps = [c.step.public for c in causes if c.step and not c.option]
    steps = [step for step in steps if any(t and _is_stored(inference, t) for t in step.inputs)]
    was_fixed = not fixed_in_file(inference).keys().isdisjoint(symbols)
    if any(isinstance(step.node.op, Reshape) for step in steps) and was_fixed:
        return True
    is_alone = len(symbols) == 1 and not _has_given_numbers(inference)
    if not _is_equation(test) or not (was_fixed or is_alone):
        return False
    is_batch = any(axis == 0 and s in symbols for _, axis, s in _symbols_by_axis(inference))
    is_channels = len(symbols) == 1 and not is_batch and any(map(_has_weights, steps))
    return bool(steps) and not is_channels


def fixed_in_file(inference: Inference) -> dict[Symbol, int]:
    """The symbols that the options put where the file has a number."""
    found = {}
    for name, axis, symbol in _symbols_by_axis(inference) if inference.options.inputs else ():
        declared = inference.graph.inputs[name].shape or ()
        is_alike = len(declared) == inference.input_facts[name].rank
        if is_alike and isinstance(size := clean_label(declared[axis]), int):
            found[symbol] = size
    return found


def dynamic_hint(inference: Inference, symbols: Sequence[Symbol], given: Mapping[str, Dims]) -> str:
    """`given` are the dims that the user asked for, which may be numbers."""
    names = dict.fromkeys(name for name, _, s in _symbols_by_axis(inference) if s in symbols)
    dims = {name: given.get(name) or _dims(inference, name) for name in list(names)[:2]}
    flags = [flag("input", f"{name}={typed_dims(own)}") for name, own in dims.items()]
    inputs = " ".join(flags + ["..."] * (len(names) > 2))
    return f"the export baked a size in; to free it: shapeinfer dynamic MODEL {inputs} -o OUT"


def collapsed(inference: Inference) -> dict[str, int]:
    """The symbols that the options ask for, and that the nodes leave one size."""
    if not inference.options.inputs:
        return {}
    was_fixed, found = fixed_in_file(inference), {}
    for name, axis, symbol in _symbols_by_axis(inference):
        is_named = inference.inputs[name].shape[axis] is not None  # type: ignore[index]
        is_asked = inference.is_given(name) and (is_named or symbol in was_fixed)
        size = inference.solver.knowledge.simplify(symbol.dim)
        if is_asked and isinstance(size, int) and symbol not in inference.assumed.values:
            found[symbol.name] = size
    return found


def _dims(inference: Inference, name: str) -> list[Label]:
    return [str(dim) for dim in inference.input_facts[name].shape or ()]


def _symbols_by_axis(inference: Inference) -> Iterator[tuple[str, int, Symbol]]:
    for name, fact in inference.input_facts.items():
        for axis, dim in enumerate(fact.shape or ()):
            if len(symbols := symbols_of(dim)) == 1:
                yield name, axis, symbols[0]


def _has_given_numbers(inference: Inference) -> bool:
    """Whether the options fix a size that the file leaves open. A demand may only echo it."""
    own = inference.graph.inputs
    given = ((own[n].shape or (), d.shape or ()) for n, d in inference.inputs.items())
    has_rows = any(value.size > 1 for value in inference.values.values())
    return (
        bool(inference.options.sizes)
        or has_rows
        or any(
            isinstance(dim, int) and not isinstance(clean_label(label), int)
            for labels, dims in given
            for label, dim in zip(labels, map(clean_label, dims))
        )
    )


def _is_equation(test: Test) -> bool:
    """Also `n == 16 or n == 1`, as a broadcast has it."""
    if isinstance(test, Junction):
        return all(map(_is_equation, test.parts))
    return isinstance(test, Compare) and test.relation == "==" and "%" not in str(test)


def _is_stored(inference: Inference, tensor: Tensor) -> bool:
    """Whether the file holds it, or some of its elements."""
    value = tensor.known.value
    if value is not None:
        return any(not symbols_of(element) for element in value.flat)
    while tensor.producer and tensor.producer.inputs and tensor.producer.inputs[0]:
        tensor = tensor.producer.inputs[0]
    return tensor.name not in inference.inputs or tensor.name in inference.graph.defaults


def _has_weights(step: Step) -> bool:
    """A product, or an op with a vector of weights for its channels."""
    vectors = [t for t in step.inputs[1:] if t and t.known.rank == 1 and not t.is_integer]
    return hasattr(step.node.op, "cost") or bool(vectors)
