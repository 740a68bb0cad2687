"""The worklist that drives every node's rules to a fixpoint."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from types import GeneratorType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from shapeinfer import limits
from shapeinfer.dims import Symbol, symbols_of
from shapeinfer.errors import LimitError
from shapeinfer.graph import BLANK, Fact, Graph, Node
from shapeinfer.solver import values
from shapeinfer.solver.records import Rejected
from shapeinfer.solver.signatures import apply_signature
from shapeinfer.solver.tensor import Tensor
from shapeinfer.solver.waiting import Blocked, Wait, poll

if TYPE_CHECKING:
    from shapeinfer.solver.solver import Solver

Rules: TypeAlias = Generator[Wait, Any, None]


class Step:
    """One application of a node. A function's nodes have one for each call."""

    __slots__ = ("failure", "has_waited", "inputs", "node", "outputs", "parent", "waiting")

    def __init__(
        self, node: Node, inputs: list[Any], outputs: list[Tensor], parent: Frame | None
    ) -> None:
        self.node = node
        self.inputs: list[Tensor | None] = inputs
        self.outputs = outputs
        self.parent = parent
        self.waiting: Blocked | None = None
        self.has_waited = False
        self.failure: Exception | None = None

    @property
    def public(self) -> Step:
        """The step that users know: one inside an op's own expansion stands for that op."""
        step, frame = self, self.parent
        while frame is not None:
            if frame.hidden:
                step = frame.step
            frame = frame.step.parent
        return step

    @property
    def is_stuck(self) -> bool:
        """Whether its rules are missing, or did not come to their end."""
        return bool(self.waiting or self.failure or self.node.op.lacks_rules)

    @property
    def label(self) -> str:
        step = self.public
        frame = step.parent
        prefix = f"{frame.step.label}/" if frame and frame.qualifies else ""
        return prefix + step.node.label

    def __str__(self) -> str:
        return f"{self.label} ({self.public.node.op_type})"


class Frame(NamedTuple):
    """The subgraph that a step stands in."""

    step: Step
    hidden: bool = False  # an expansion of one op, of which users know nothing
    qualifies: bool = False  # a function, whose nodes' names need the call's before them

    @property
    def depth(self) -> int:
        return 1 + (self.step.parent.depth if self.step.parent else 0)


class Task:
    """Rules that are waiting."""

    __slots__ = ("queued", "rules", "step", "wait")

    def __init__(self, step: Step | None, rules: Rules) -> None:
        self.step = step
        self.rules = rules
        self.wait: Wait | None = None
        self.queued = False


class Agenda:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.todo: deque[Step] = deque()
        self.done: list[Step] = []
        self.on_missing_rules: Callable[[Step], object] | None = None
        self.promised: set[Tensor] = set()  # settled, but its value may still come
        self._enforced = 0  # how many of the solver's checks
        self._postponed: dict[Step, None] = {}
        self._released: set[Step] = set()
        self._woken: deque[Task] = deque()
        self._watchers: dict[Symbol, list[Task]] = {}
        self._outcomes: dict[tuple[Any, ...], list[Fact]] = {}

    def load(self, graph: Graph, tensors: dict[str, Tensor], frame: Frame | None) -> list[Step]:
        """Steps for a graph whose inputs are in `tensors`, which gains all the others."""
        solver, shared = self.solver, self.solver.shared
        shared.nodes_left -= len(graph.nodes)
        if shared.nodes_left < 0:
            raise LimitError(f"more than {limits.NODES:,} nodes, counting each call of a subgraph")
        if frame and frame.depth > limits.NESTING:
            raise LimitError(f"subgraphs nest more than {limits.NESTING} deep")
        for name, constant in graph.constants.items():
            tensors[name] = self.given_tensor(name, constant.fact)
            tensors[name].origin = constant
        steps = []
        find = tensors.get
        for node in graph.sorted_nodes():
            outputs: list[Tensor] = []
            step = Step(node, list(map(find, node.inputs)), outputs, frame)
            for name in node.outputs:
                outputs.append(tensor := Tensor(solver, name))
                tensor.producer = step
                if name:
                    tensors[name] = tensor
            steps.append(step)
        return steps

    def given_tensor(self, name: str, fact: Fact) -> Tensor:
        """A tensor that no node in this scope computes."""
        tensor = Tensor(self.solver, name, fact)
        self.settle(tensor)
        return tensor

    def apply(
        self, node: Node, inputs: Iterable[Fact | None], parent: Frame | None = None
    ) -> list[Tensor]:
        """Run one node's rules on these facts alone, and give its outputs."""
        given = [fact and self.given_tensor(name, fact) for name, fact in zip(node.inputs, inputs)]
        step = Step(node, given, [Tensor(self.solver, name) for name in node.outputs], parent)
        for tensor in step.outputs:
            tensor.producer = step
        self.todo.append(step)
        self.run()
        return step.outputs

    def settle(self, tensor: Tensor) -> None:
        tensor.settled = True
        self.changed(tensor)

    def changed(self, tensor: Tensor) -> None:
        known = tensor.known
        complete = known.content or not (known.shape is None or known.dtype is None)
        if tensor.settled and complete and (known.value is not None or tensor not in self.promised):
            tensor.key = tensor.known = self.solver.shared.intern(known)
        if tensor.watchers:
            self._wake(tensor.watchers)
            tensor.watchers = None

    def run(self, stop_at_conflict: bool = False) -> None:
        """Nodes run in order. One whose input is yet to come waits until no other can run."""
        solver = self.solver
        self._resume()
        while True:
            self.run_steps(stop_at_conflict)
            if stop_at_conflict and solver.conflicts:
                return
            if self._postponed:
                self.todo += self._postponed
                self._released.update(self._postponed)
                self._postponed.clear()
            elif self._enforced < len(solver.checks):
                self._enforce_checks()
            else:
                return

    def run_steps(self, stop_at_conflict: bool = False) -> None:
        todo, outcomes, done = self.todo, self._outcomes, self.done
        while todo:
            step = todo.popleft()
            node, outputs = step.node, step.outputs
            key = (
                id(node.op),
                node.signature,
                len(outputs),
                *[t.key if t else 0 for t in step.inputs],
            )
            outcome = outcomes.get(key)
            if outcome is not None:
                for tensor in outputs:
                    if tensor.known is not BLANK or tensor.open or tensor.watchers:
                        break
                else:
                    for tensor, fact in zip(outputs, outcome):
                        tensor.known = tensor.key = fact
                        tensor.settled = True
                    done.append(step)
                    continue
            elif None in key[3:] and self._is_early(step):
                self._postponed[step] = None
                continue
            done.append(step)
            self._start(step, key)
            if self.on_missing_rules and node.op.lacks_rules:
                self.on_missing_rules(step)
            self._resume()
            if stop_at_conflict and self.solver.conflicts:
                return

    def _is_early(self, step: Step) -> bool:
        if self.solver.is_trial or step in self._released:
            return False
        if step.parent and step.parent.step in self._released:
            self._released.add(step)
            return False
        makers = (x.producer for x in step.inputs if x and not x.settled and x.producer)
        return any(maker.waiting or maker in self._postponed for maker in makers)

    def _enforce_checks(self) -> None:
        """They come last, when all is known of the nodes that make the tensor."""
        from shapeinfer.solver.elements.checks import enforce

        solver, outer = self.solver, self.solver.step
        for check in solver.checks[self._enforced :]:
            self._enforced += 1
            solver.step = check.step
            with suppress(LimitError):
                enforce(solver, check)
        solver.step = outer
        self._resume()

    def spawn(self, rules: Rules) -> None:
        """Run rules beside the current ones, on behalf of the same node."""
        self._advance(Task(self.solver.step, rules))

    def _footprint(self) -> tuple[int, ...]:
        """It changes with all that a rule can do, other than to relate facts."""
        s = self.solver
        records = len(s.conflicts), len(s.checks), len(s.hazards), len(s.particulars)
        return (*records, len(s.scopes), s.shared.passes_left)

    def _start(self, step: Step, key: tuple[Any, ...]) -> None:
        """Run the rules, and keep the outcome if the input facts alone have led to it."""
        shared, is_blank = self.solver.shared, True
        for tensor in step.outputs:
            is_blank = is_blank and tensor.known is BLANK and not tensor.open
        born_after, symbols = next(shared.table.serials), len(shared.origins)
        before = self._footprint()
        self._advance(Task(step, self._lifecycle(step)))
        outcome: list[Any] = [tensor.key for tensor in step.outputs]
        if not is_blank or None in key[3:] or None in outcome or step.is_stuck:
            return
        if self._footprint() != before:
            return
        has_new_symbols = len(shared.origins) > symbols
        for fact in outcome:
            if fact.content or (has_new_symbols and _has_symbol_after(fact, born_after)):
                return
        self._outcomes[key] = outcome

    def _lifecycle(self, step: Step) -> Rules:
        solver, node = self.solver, step.node
        op = node.op
        arity = op.arity
        if complaint := arity.complaint(step.inputs, len(step.outputs)):
            solver.reject(complaint)
        if node.signature:
            apply_signature(solver, node.signature, step)
        outputs = step.outputs
        if (unused := arity.outputs - len(outputs)) > 0:
            outputs = outputs + [Tensor(solver, "") for _ in range(unused)]
        rules = op.rules(solver, *arity.grouped(step.inputs, outputs))
        if isinstance(rules, GeneratorType):
            yield from rules
        if op.follows_values:
            values.follow(solver, op, arity.padded(step.inputs), step.outputs)
            self._follow_ends(step)
        for tensor in step.outputs:
            if tensor.producer is step:  # else an inlined subgraph has taken it over
                tensor.known = tensor.fact
                self.settle(tensor)

    def _follow_ends(self, step: Step) -> None:
        solver = self.solver
        for y in step.outputs:
            is_open = y.known.value is None and y.name and y not in self.promised
            if is_open and solver.can_name_elements(y):
                from shapeinfer.solver.elements.checks import follow_ends

                solver.particulars.append(y)
                follow_ends(solver, y)

    def _advance(self, task: Task) -> None:
        solver, step = self.solver, task.step
        outer, solver.step = solver.step, step
        try:
            answer = None if task.wait is None else poll(solver, task.wait)
            while not isinstance(answer, Blocked):
                task.wait = task.rules.send(answer)
                answer = poll(solver, task.wait)
                if task.wait.meanwhile and isinstance(answer, Blocked):
                    task.wait.meanwhile()
                    answer = poll(solver, task.wait)
            self._suspend(task, answer)
        except (StopIteration, Rejected):
            task.queued = True  # never again
            if step and task.wait and task.wait.is_own:
                step.waiting = None
        except Exception as error:
            # A rule that breaks on odd attributes must not take the rest of the graph with it.
            if step is None:
                raise
            task.queued, step.failure = True, error
        finally:
            solver.step = outer

    def _suspend(self, task: Task, blocked: Blocked) -> None:
        if task.step:
            task.step.has_waited = True
        if task.step and task.wait and task.wait.is_own:
            task.step.waiting = blocked
        for symbol in blocked.symbols:
            self._watchers.setdefault(symbol, []).append(task)
        for tensor in blocked.tensors:
            if tensor.watchers is None:
                tensor.watchers = []
            tensor.watchers.append(task)

    def _wake(self, tasks: list[Task]) -> None:
        for task in tasks:
            if not task.queued:
                task.queued = True
                self._woken.append(task)

    def _resume(self) -> None:
        touched, woken = self.solver.knowledge.touched, self._woken
        while touched or woken:
            for symbol in touched:
                if symbol in self._watchers:
                    self._wake(self._watchers.pop(symbol))
            touched.clear()
            if woken:
                task = woken.popleft()
                task.queued = False
                self._advance(task)


def _has_symbol_after(fact: Fact, serial: int) -> bool:
    elements = fact.value.flat if fact.value is not None and fact.value.dtype.hasobject else ()
    parts = (*(fact.shape or ()), *(fact.span or ()), *elements)
    return any(symbol.serial > serial for part in parts for symbol in symbols_of(part))
