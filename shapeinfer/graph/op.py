"""The base class of every op."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, ClassVar, NamedTuple

from shapeinfer.errors import KernelError
from shapeinfer.graph.dtypes import DType

_SEVERAL = re.compile(r"(<class .)?([\w.]+\.)?([lL]ist|[tT]uple|Sequence|Iterable|Collection)\b")


class Op:
    """An operation: relations between its tensors' facts, and a numpy kernel.

    `rules(self, s, inputs..., outputs...)` takes one parameter a tensor; the last `outputs` of
    them are the outputs. An input annotated `Tensor | None` is optional. A parameter annotated
    `list[Tensor]` or `Sequence[Tensor]` takes all remaining inputs, or outputs. See
    docs/writing-an-op.md.

    An op that multiplies matrices also has `cost(self, inputs..., outputs...)`, which takes an
    `Operand` for each tensor and gives the multiply-accumulates, or None where it has no count.
    It is not defined here, where a dataclass would take it for the default of a field `cost`.
    """

    outputs: ClassVar[int] = 1
    # Whether `values` computes the elements of small outputs during inference.
    follows_values: ClassVar[bool] = False
    lacks_rules: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return type(self).__name__

    def rules(self, *args: Any, **kwargs: Any) -> Any:
        """State relations on the solver. A generator may wait: `yield s.given(...)`."""
        raise NotImplementedError

    def eval(self, *args: Any, **kwargs: Any) -> Any:
        """The kernel: an array an input (None where absent), to an array or a tuple of them."""
        raise KernelError(f"{self.name} has no numpy kernel")

    def values(self, *args: Any, **kwargs: Any) -> Any:
        """`values(self, s, *arrays)`: the kernel on arrays that hold formulas.

        The kernel itself serves for every op that only moves elements. An element of None in
        the result is one that only a run can tell.
        """
        return self.eval(*args[1:])

    def is_disputed(self, *args: Any, **kwargs: Any) -> bool:
        """Takes what `eval` takes. Where runtimes differ on those, the result is no known value."""
        return False

    def element_at(self, *args: Any, **kwargs: Any) -> Any:
        """`element_at(self, probe, index, inputs..., outputs...)`: one element of `probe.output`.

        It is a formula of `index` and of what `probe.at` gives for the inputs. The solver asks
        where a node needs the range of a tensor of any size. With None, only a run can tell.
        """
        return None

    def lower(self, *args: Any, **kwargs: Any) -> Any:
        """Takes what `rules` takes, after inference, and gives the primitives that do the same.

        They are a list of ops, applied to the first input one after the other; with several
        outputs, a tuple of such lists. With None, the op is its own primitive.
        """
        return None

    def map_sizes(self, change: Callable[[Any], Any]) -> Op:
        """This op with `change` applied to each formula among its attributes."""
        return self

    @property
    def attributes(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self)} if is_dataclass(self) else {}

    @property
    def has_kernel(self) -> bool:
        return type(self).eval is not Op.eval

    @property
    def arity(self) -> Arity:
        return _arity(type(self))  # type: ignore[arg-type]


class Arity(NamedTuple):
    required: tuple[bool, ...]  # for each input that has a parameter of its own
    more_inputs: bool
    outputs: int
    more_outputs: bool

    def complaint(self, inputs: Sequence[object], outputs: int) -> str | None:
        """What is wrong with a node that has these inputs (falsy where absent), if anything."""
        for position, required in enumerate(self.required):
            if required and (position >= len(inputs) or not inputs[position]):
                return f"input {position + 1} is missing"
        if not self.more_inputs and any(inputs[len(self.required) :]):
            return f"it has {len(inputs)} inputs and takes at most {len(self.required)}"
        if not self.more_outputs and outputs > self.outputs:
            return f"it has {outputs} outputs and gives at most {self.outputs}"
        return None

    def padded(self, inputs: list[Any]) -> list[Any]:
        """The inputs with None for each absent one at the end."""
        count = len(self.required)
        return (
            inputs + [None] * (count - len(inputs))
            if len(inputs) < count
            else (inputs if self.more_inputs else inputs[:count])
        )

    def grouped(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
        """The tensors of a node as the parameters of `rules`, with None for absent ones."""
        single = len(self.required)
        is_plain = not self.more_inputs and not self.more_outputs
        if is_plain and len(inputs) == single and len(outputs) == self.outputs:
            return [*inputs, *outputs]
        inputs = self.padded(list(inputs))
        outputs = [*outputs, *[None] * (self.outputs - len(outputs))]
        return [
            *([*inputs[:single], inputs[single:]] if self.more_inputs else inputs),
            *(
                [*outputs[: self.outputs], outputs[self.outputs :]]
                if self.more_outputs
                else outputs
            ),
        ]


@functools.cache
def _arity(op: type[Op]) -> Arity:
    rules = inspect.unwrap(op.rules)  # its signature takes longer to build than most rules run
    parameters = rules.__code__.co_varnames[2 : rules.__code__.co_argcount]
    notes = [str(rules.__annotations__.get(name, "")) for name in parameters]
    inputs, outputs = notes[: len(notes) - op.outputs], notes[len(notes) - op.outputs :]
    single = [note for note in inputs if not _SEVERAL.match(note)]
    more_outputs = any(_SEVERAL.match(note) for note in outputs)
    return Arity(
        tuple("None" not in note and "Optional" not in note for note in single),
        len(single) < len(inputs),
        op.outputs - more_outputs,
        more_outputs,
    )


@dataclass(frozen=True, eq=False)
class TypeGroup:
    """Inputs and outputs, by position, that share one dtype out of `allowed`."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    allowed: frozenset[DType]


@dataclass(frozen=True, eq=False)
class Signature:
    """The dtypes that a format's own spec gives an op."""

    groups: tuple[TypeGroup, ...]
