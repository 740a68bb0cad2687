"""From a request to the patched graph, or to a refusal that names what stands in the way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from shapeinfer.dims import Symbol, substitute
from shapeinfer.errors import BakedSizeError, ModelError
from shapeinfer.graph import Declared, Graph, Node
from shapeinfer.ops.axes import Squeeze
from shapeinfer.rewrite import Formulas, Patch
from shapeinfer.rewrite.dynamic.choices import Remark, grouped
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.layouts import Flow
from shapeinfer.rewrite.dynamic.request import Request, label_of
from shapeinfer.rewrite.dynamic.search import Search
from shapeinfer.rewrite.dynamic.site import ROWS_MEET
from shapeinfer.rewrite.dynamic.space import Space, trial_sizes
from shapeinfer.rewrite.dynamic.steps import Steps
from shapeinfer.solution import Solution
from shapeinfer.words import some

MOST_BLAMED = 20
_FAULTS_SHOWN = 5
_NAMES_OF_EACH = 4  # fault, before any has more


class Plan:
    """One reading of a fixed model. It can be carried out if it has no `faults`."""

    def __init__(self, request: Request, batch: Symbol | None, trial: Mapping[Symbol, int]) -> None:
        self.request = request
        self.space = Space(request.freed, batch, trial)
        self._search = Search(self.space, Steps(request).all)
        outcomes = self._search.outcomes
        matched = {knob for outcome in outcomes for knob in outcome.matched}
        toss_ups = (why for o in outcomes for why, k in o.toss_ups if k not in matched)
        self.faults = grouped([*self._search.faults, *toss_ups])

    @property
    def outputs(self) -> dict[str, Flow]:
        names = self.request.fixed.graph.outputs
        last = self._search.outcomes[len(self._search.outcomes) - len(names) :]
        return {name: outcome.outputs[0] for name, outcome in zip(names, last)}

    @property
    def changes(self) -> list[Remark]:
        pairs = zip(self._search.steps, self._search.outcomes)
        return grouped(Remark(what, (s.shown.label,)) for s, o in pairs for what, _ in o.edits)

    @property
    def doubts(self) -> list[Remark]:
        outcomes = self._search.outcomes
        confirmed = {knob for outcome in outcomes for knob in outcome.confirmed}
        listed = (doubt for o in outcomes for doubt, unless in o.doubts if unless not in confirmed)
        return grouped([*self._input_doubts(), *listed])

    @property
    def squeezes(self) -> dict[Node, int]:
        """The Squeezes without axes that drop the batch, with the axis that it is."""
        found: dict[Node, int] = {}
        for step, outcome in zip(self._search.steps, self._search.outcomes):
            is_own = _is_bare_squeeze(step.node) and step.scope.parent is None
            if is_own and (flow := outcome.inputs[0]):
                for place, axis in enumerate(flow.axes or ()):
                    if axis.is_batch and axis.old == 1:
                        found[step.node] = place
        return found

    @property
    def mixes_rows(self) -> bool:
        return any(ROWS_MEET in flow.mixed_by for flow in self.outputs.values())

    def _input_doubts(self) -> list[Remark]:
        request, batch, doubts = self.request, self.space.batch, []
        for name, dims in request.shapes.items():
            for symbol, old in request.freed.items():
                if old == 1 and symbol is not batch and any(dim is symbol.dim for dim in dims):
                    message = f"{symbol.label} was 1, so the export may lack what worked along it"
                    doubts.append(Remark(message, (name,)))
            is_shared = (
                batch and name not in request.given and name not in request.fixed.graph.defaults
            )
            if is_shared and batch and any(d is request.freed[batch] for d in dims[:1]):
                doubts.append(Remark("an input keeps its dims, so all rows share it", (name,)))
        return doubts

    def patched(self, numbers: Mapping[Symbol, int]) -> Graph:
        """The new graph, in which these symbols are numbers."""
        fixed = self.request.fixed
        patch = Patch(fixed.graph)
        patch.forget_sizes()
        for name in fixed.fixed:
            value = fixed[name].value
            patch.store(name, fixed.graph.defaults[name] if value is None else value)
        shapes = {
            n: [substitute(d, numbers) for d in dims] for n, dims in self.request.shapes.items()
        }
        for name, dims in shapes.items():
            patch.declare(name, Declared(fixed[name].dtype, tuple(map(label_of, dims))))
        formulas = Formulas(patch, shapes, fixed.main.sizes)
        editors: dict[Node, Editor] = {}
        for step, outcome in zip(self._search.steps, self._search.outcomes):
            for what, edit in outcome.edits:
                if step.node not in editors:
                    editors[step.node] = Editor(
                        patch.of(step.scope),
                        formulas,
                        numbers,
                        step.scope,
                        step.node,
                        outcome.inputs,
                    )
                try:
                    edit(editors[step.node])
                except ModelError as error:
                    raise refusal([Remark(f"{what}, but {error}", (step.shown.label,))]) from None
        for editor in editors.values():
            editor.finish()
        return patch.apply()

    def verify(self, new: Solution) -> None:
        """Refuse unless the solver finds that the new model runs, and that each size can change."""
        if new.conflicts:
            raise refusal([Remark(c.summary, tuple(c.nodes)) for c in new.conflicts])
        point = {new.symbol(symbol.label): old for symbol, old in self.request.freed.items()}
        for symbol, old in self.request.freed.items():
            own = new.symbol(symbol.label)
            sizes = new.main.sizes.given(*(s.dim == n for s, n in point.items() if s is not own))
            others = (old + 1, 2 * old, old // 2, 3 * old, 4 * old)
            if sizes and any(size and sizes.given(own.dim == size) for size in others):
                continue
            if not sizes or sizes.example(own.dim != old) is None:
                tied = [r for r in new.requires if own in getattr(r.test, "symbols", ())]
                faults = [Remark(f"it would still require {r}", tuple(r.nodes)) for r in tied]
                raise refusal(faults or [Remark(f"{symbol.label} would still have to be {old}")])

    def point_in(self, new: Solution) -> dict[Symbol, int]:
        """The old sizes, by the symbols of the new model."""
        olds = {symbol.label: size for symbol, size in self.space.old_point.items()}
        return {s: olds[s.label] for s in new.input_symbols.values() if s.label in olds}


def _is_bare_squeeze(node: Node) -> bool:
    return isinstance(node.op, Squeeze) and not any(node.inputs[1:])


def squeezes_of(request: Request) -> dict[Node, int]:
    if not any(map(_is_bare_squeeze, request.fixed.graph.nodes)):
        return {}
    return _best(request, trial_sizes(request.fixed)).squeezes


def planned(request: Request) -> Plan:
    """The first reading without faults."""
    fixed = request.fixed
    trial = trial_sizes(fixed)
    plan = _best(request, trial)
    if not plan.faults:
        return plan
    tied = request.tied()
    if len(tied.freed) < len(request.freed) and not (other := _best(tied, trial)).faults:
        return other
    alone = list(request.freed) if len(request.freed) > 1 else []
    able = [s.label for s in alone if not _best(request.only(s), trial).faults]
    raise refusal(plan.faults, [symbol.label for symbol in request.freed], able, _hint(fixed))


def _best(request: Request, trial: Mapping[Symbol, int]) -> Plan:
    """A symbol that is only guessed to be the batch is none if its rows meet."""
    for batch in request.batches():
        plan = Plan(request, batch, trial)
        if not plan.faults and not plan.mixes_rows:
            break
    return plan


def _hint(fixed: Solution) -> str:
    if fixed.unresolved and any(name not in fixed.fixed for name in fixed.graph.defaults):
        return "Some initializers are inputs too; --freeze-initializers makes them constants."
    return ""


def refusal(
    faults: Sequence[Remark], asked: Sequence[str] = (), able: Sequence[str] = (), hint: str = ""
) -> BakedSizeError:
    stuck = [label for label in asked if label not in able] or asked
    lines = [f"cannot free {', '.join(stuck) or 'these sizes'}:"]
    lines += (f"  {described(fault)}" for fault in faults[:_FAULTS_SHOWN])
    if len(faults) > _FAULTS_SHOWN:
        lines.append(f"  and {len(faults) - _FAULTS_SHOWN} more")
    if able:
        alone = ", each alone" if len(able) == len(asked) else ""
        lines.append(f"{', '.join(able)} can be freed{alone}.")
    elif len(asked) > 1:
        lines.append("None of them can be freed alone.")
    firsts = (name for fault in faults for name in fault.names[:_NAMES_OF_EACH])
    blame = list(dict.fromkeys([*firsts, *(name for fault in faults for name in fault.names)]))
    return BakedSizeError("\n".join([*lines, *[hint] * bool(hint)]), blame[:MOST_BLAMED])


def described(remark: Remark) -> str:
    return f"{remark} ({some(remark.names)})" if remark.names else str(remark)
