"""Check the types that the file stores against the facts."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from shapeinfer.dims import Kind, Size, any_of
from shapeinfer.errors import ShapeInferError
from shapeinfer.graph import Declared, Fact, dtype_name
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.options import Options, clean_label
from shapeinfer.solution.entries import Stale
from shapeinfer.solution.wording import container_of, phrase
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.tensor import Tensor
from shapeinfer.words import counted


def stale_entries(inference: Inference, in_conflict: Collection[Tensor]) -> list[Stale]:
    """One entry for all the tensors that are off in the same way."""
    groups: dict[str, list[tuple[Tensor, Declared]]] = {}
    verdicts: dict[tuple[Declared, Fact, Knowledge], str | None] = {}
    for tensor, declared in _stored_types(inference):
        key = declared, tensor.known, tensor.solver.knowledge
        if key not in verdicts:
            verdicts[key] = _difference(inference, tensor, declared, tensor.known)
        if (difference := verdicts[key]) and tensor not in in_conflict:
            groups.setdefault(difference, []).append((tensor, declared))
    if groups and inference.options.inputs and (own := _stale_as_declared(inference)) is not None:
        groups = {
            key: [pair for pair in pairs if pair[0].name in own] for key, pairs in groups.items()
        }
    entries = [_entry(group) for group in groups.values() if group]
    for name, rejecter in inference.distrusted.items():
        message = f"the stored type of {name} is stale: {rejecter} cannot take it"
        entries.append(Stale(message, [name]))
    return entries


def _stale_as_declared(inference: Inference) -> set[str] | None:
    """Stored types speak of the inputs that the file declares, and not of those given instead."""
    options = Options(freeze_initializers=inference.options.freeze_initializers)
    try:
        declared = Inference(inference.graph, replace(options, values=inference.options.values))
    except ShapeInferError:
        return None
    return {name for entry in stale_entries(declared, ()) for name in entry.tensors}


def _stored_types(inference: Inference) -> Iterator[tuple[Tensor, Declared]]:
    scopes = [(scope.graph, scope.tensors) for scope in inference.solver.scopes if not scope.hidden]
    for graph, tensors in [(inference.graph, inference.tensors), *scopes]:
        for name, declared in graph.stored.items():
            tensor = tensors.get(name)
            is_input = graph is inference.graph and name in graph.inputs
            if tensor and not is_input and not (tensor.solver.parent and tensor.solver.conflicts):
                yield tensor, declared


def _difference(inference: Inference, tensor: Tensor, declared: Declared, fact: Fact) -> str | None:
    if declared.container or fact.content:
        said, found = _kind(declared), container_of(fact) or _kind(fact)
        if said and found and said != found:
            return f"{said} for {found}"
        if not (declared.element and fact.content) or getattr(fact.content, "blank", False):
            return None
        inside = _difference(inference, tensor, declared.element, fact.content.element)
        return inside and f"{inside} in a {said}"
    if declared.dtype is not None and fact.dtype is not None and declared.dtype != fact.dtype:
        return f"{declared.dtype} for {fact.dtype}"
    if declared.shape is None or fact.shape is None:
        return None
    if len(declared.shape) != len(fact.shape):
        return f"rank {len(declared.shape)} for {len(fact.shape)}"
    for label, dim in zip(map(clean_label, declared.shape), fact.shape):
        stored = inference.formula(label) if isinstance(label, str) else label
        if stored is not None and dim is not None and _differs(tensor, stored, dim):
            return f"{label} for {tensor.solver.simplify(dim)}"
    return None


def _kind(thing: Declared | Fact) -> str:
    """A shape without a dtype says nothing: TensorFlow stores one for a list's handle too."""
    return getattr(thing, "container", "") or "tensor" * (thing.dtype is not None)


def _spelled(declared: Declared) -> str:
    if declared.container:
        return f"{declared.container} of {_spelled(declared.element or Declared())}"
    dtype = "?" if declared.dtype is None else dtype_name(declared.dtype)
    return dtype + ("[...]" if declared.shape is None else phrase(declared.shape))


def _differs(tensor: Tensor, stored: Size, dim: Size) -> bool:
    """At some size that the model accepts; where data decides, at every one."""
    s = tensor.solver
    if s.mentions([dim], Kind.ITERATION):
        return s.proves(stored != dim)
    return s.knowledge.may_fail(any_of(stored == dim, stored < 0))  # no size is negative


def _entry(group: list[tuple[Tensor, Declared]]) -> Stale:
    tensor, declared = group[0]
    names = list(dict.fromkeys(tensor.name for tensor, _ in group))
    stored = _spelled(declared)
    computed = phrase(tensor.known.map_sizes(tensor.solver.knowledge.present))
    others = f" (and so for {counted(len(names) - 1, 'more tensor')})" if names[1:] else ""
    message = f"the file stores {tensor.name} as {stored}, but the graph gives {computed}{others}"
    return Stale(f"stale value_info: {message}", names)
