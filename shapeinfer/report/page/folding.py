"""The tree of groups that the page folds: modules, subgraphs, and parts of what is too long."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from shapeinfer.report.page.wiring import Fold, Wiring
from shapeinfer.words import counted

_MOST_MEMBERS = 72  # of one group; beyond that it is cut into parts
_PART = 24  # the members that a part should have, and the most parts of one group
_SHORTEST_RUN = 6  # of nodes between modules, to be folded like one
_NEARLY_ALL = 0.8  # of the nodes: a module that holds so many is the model itself
_HIDDEN_WEIGHT = 0.25  # of size arithmetic, against a member that shows


@dataclass(eq=False)
class Group:
    role: str  # that of a `Fold`, or "part"
    title: str
    members: list[Group | int] = field(default_factory=list)  # groups and boxes
    note: str = ""

    def boxes(self) -> Iterator[int]:
        for member in self.members:
            yield from member.boxes() if isinstance(member, Group) else [member]

    def walk(self) -> Iterator[Group]:
        yield self
        for member in self.members:
            if isinstance(member, Group):
                yield from member.walk()


@dataclass
class _Call:
    """One run of a module. A module that runs twice would, as one box, feed itself."""

    group: Group
    first: int
    inside: set[int] = field(default_factory=set)
    _seen: set[int] = field(default_factory=set)  # boxes outside that owe it nothing

    def is_left_before(self, box: int, wiring: Wiring) -> bool:
        """Whether what it has made comes to this box by way of another that is outside."""
        pending = [box]
        while pending:
            if wiring.boxes[reader := pending.pop()].is_arithmetic:
                continue
            for wire in wiring.boxes[reader].reads:
                maker = wiring.wires[wire].maker
                if maker is None or maker < self.first or wiring.boxes[maker].is_arithmetic:
                    continue
                if maker in self.inside:
                    if reader != box:
                        return True
                elif maker not in self._seen:
                    self._seen.add(maker)
                    pending.append(maker)
        return False


def fold(wiring: Wiring) -> Group:
    root = Group("model", "")
    calls: dict[tuple[Group, Fold], _Call] = {}
    for index, box in enumerate(wiring.boxes):
        group = root
        for level in box.folds:
            call = calls.get((group, level))
            if call is None or (box.may_rerun and call.is_left_before(index, wiring)):
                call = calls[group, level] = _Call(Group(level.role, level.title), index)
                group.members.append(call.group)
            call.inside.add(index)
            group = call.group
        group.members.append(index)
    _unwrap_model(root, sum(box.role == "node" for box in wiring.boxes))
    _Tidier(wiring).tidy(root)
    return root


def _unwrap_model(root: Group, nodes: int) -> None:
    for member in root.members:  # which grows meanwhile
        if isinstance(member, int) or member.role != "module":
            continue
        if len(list(member.boxes())) > _NEARLY_ALL * nodes:
            root.members += member.members
            root.title += f"/{member.title}"
            member.members = []
    root.members = [member for member in root.members if isinstance(member, int) or member.members]


class _Tidier:
    def __init__(self, wiring: Wiring) -> None:
        self._boxes = wiring.boxes
        self._wires = wiring.wires

    def tidy(self, group: Group) -> None:
        for member in group.members:
            if isinstance(member, Group):
                self.tidy(member)
        group.members = [kept for member in group.members for kept in self._unwrapped(member)]
        group.members.sort(key=self._place)
        self._fold_runs(group)
        self._cut(group)
        group.note = self._note(group)

    def _shows(self, member: Group | int) -> bool:
        return any(not self._boxes[box].is_arithmetic for box in _boxes(member))

    def _unwrapped(self, member: Group | int) -> list[Group | int]:
        """A module with one thing to show is no more than that thing."""
        if isinstance(member, int) or member.role != "module":
            return [member]
        shown = list(filter(self._shows, member.members)) or member.members
        if len(shown) > 1:
            return [member]
        if isinstance(only := shown[0], Group):
            only.title = f"{member.title}/{only.title}"
        return member.members

    def _weight(self, member: Group | int) -> float:
        return 1 if self._shows(member) else _HIDDEN_WEIGHT

    def _fold_runs(self, group: Group) -> None:
        """Among many layers, the nodes that stand loose between them fold too."""
        modules = sum(isinstance(member, Group) and self._shows(member) for member in group.members)
        fewest = 2 if group.role == "model" else _SHORTEST_RUN
        if modules < fewest or sum(map(self._weight, group.members)) <= 2 * _PART:
            return
        members: list[Group | int] = []
        for is_loose, alike in groupby(group.members, self._is_loose):
            run = Group("part", "", list(alike))
            if is_loose and sum(map(self._shows, run.members)) >= _SHORTEST_RUN:
                self._cut(run)
                run.title, run.note = f"{self._commonest(run)} …", self._note(run)
                members.append(run)
            else:
                members += run.members
        group.members = members

    def _is_loose(self, member: Group | int) -> bool:
        return not self._is_end(member) and (isinstance(member, int) or not self._shows(member))

    def _cut(self, group: Group) -> None:
        """Consecutive members make a part, which ends where the fewest tensors are in flight."""
        is_family = group.role in ("input", "output")
        ends = [] if is_family else [m for m in group.members if self._is_end(m)]
        members = [m for m in group.members if is_family or not self._is_end(m)]
        weights = list(accumulate(map(self._weight, members)))
        if not members or weights[-1] <= _MOST_MEMBERS:
            return
        length = weights[-1] / min(math.ceil(weights[-1] / _PART), _PART)
        crossing, cuts = self._crossing(members), [0]
        for number in range(1, round(weights[-1] / length)):
            gaps = {i: abs(weight - number * length) for i, weight in enumerate(weights)}
            near = (i for i, gap in gaps.items() if gap < 0.4 * length)
            cuts.append(1 + min(near, key=lambda i: (crossing[i], gaps[i])))
        parts = [
            Group("part", f"part {number} of {len(cuts)}", members[start:stop])
            for number, (start, stop) in enumerate(zip(cuts, [*cuts[1:], len(members)]), 1)
        ]
        for part in parts:
            self._cut(part)
            part.note = ": ".join(filter(None, [self._note(part), self._commonest(part)]))
        group.members = [*ends, *parts]

    def _place(self, member: Group | int) -> int:
        """Exporters hoist constants and sizes, so what shows says where a group belongs."""
        return min(_boxes(member), key=lambda box: (self._boxes[box].is_arithmetic, box))

    def _is_end(self, member: Group | int) -> bool:
        return (self._boxes[member] if isinstance(member, int) else member).role in (
            "input",
            "output",
        )

    def _crossing(self, members: list[Group | int]) -> list[int]:
        """For each member, how many tensors pass from it or those before it to later ones."""
        places = {box: place for place, member in enumerate(members) for box in _boxes(member)}
        last_read = {
            wire: place for box, place in places.items() for wire in self._boxes[box].reads
        }
        changes = [0] * len(members)
        for index, stop in last_read.items():
            wire = self._wires[index]
            if wire.holds_data and wire.maker in places and places[wire.maker] < stop:
                changes[places[wire.maker]] += 1
                changes[stop] -= 1
        return list(accumulate(changes))

    def _note(self, group: Group) -> str:
        roles = Counter(self._boxes[box].role for box in group.boxes())
        role = "node" if "node" in roles else next(iter(roles), "node")
        return counted(roles[role], role)

    def _commonest(self, group: Group) -> str:
        boxes = (self._boxes[box] for box in group.boxes())
        kinds = Counter(box.kind for box in boxes if box.kind and not box.is_arithmetic)
        return ", ".join(kind for kind, _ in kinds.most_common(3))


def _boxes(member: Group | int) -> Iterator[int]:
    return member.boxes() if isinstance(member, Group) else iter([member])
