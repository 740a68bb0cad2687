"""Rebuild the loops of TensorFlow 1 (Enter, Merge, Switch, NextIteration, Exit) as single nodes."""

from __future__ import annotations

from shapeinfer.formats.tensorflow.nodes import Body, Index, TfNode, copy_of, owner, port

FRAME = "Enter/Exit"


def rebuild_loops(nodes: list[TfNode]) -> list[TfNode]:
    """Each outermost frame becomes one node. Frames inside it are left to its bodies."""
    if not any(node.op == "Enter" for node in nodes):
        return nodes
    paths = _frame_paths(Index(nodes))
    frames: dict[str, list[TfNode]] = {}
    for node in nodes:
        if path := paths.get(node):
            frames.setdefault(path[0], []).append(node)
    rebuilt = []
    for node in nodes:
        if not (path := paths.get(node)):
            rebuilt.append(node)
        elif node is (members := frames[path[0]])[-1]:
            rebuilt += _Frame(path[0], members, [n for n in members if len(paths[n]) == 1]).nodes()
    return rebuilt


def _frame_paths(index: Index) -> dict[TfNode, tuple[str, ...]]:
    """The frames that each node stands in, outermost first."""
    readers = index.readers()
    paths: dict[TfNode, tuple[str, ...]] = {}
    stack: list[tuple[TfNode, tuple[str, ...]]] = [(node, ()) for node in readers[None]]
    while stack:
        node, path = stack.pop()
        if node in paths:
            continue
        if node.op == "Enter":
            name = node.attrs["frame_name"].s if "frame_name" in node.attrs else b""
            path = (*path, name.decode(errors="replace"))
        paths[node] = path
        stack += [(reader, path[:-1] if node.op == "Exit" else path) for reader in readers[node]]
    return paths


class _Frame:
    def __init__(self, name: str, members: list[TfNode], own: list[TfNode]) -> None:
        """`own` is `members` without the nodes of inner frames."""
        self.name = name
        self.index = index = Index(members)
        self.enters = [node for node in own if node.op == "Enter"]
        self.exits = [node for node in own if node.op == "Exit"]
        self.tests = [node for node in own if node.op == "LoopCond"]
        self.steps = [node for node in own if node.op == "NextIteration"]
        self.merges = [
            node
            for node in own
            if node.op == "Merge" and "NextIteration" in map(index.op_of, node.inputs)
        ]
        self.switches = [
            node
            for node in own
            if node.op == "Switch"
            and len(node.inputs) == 2
            and index.op_of(index.origin(node.inputs[1])) == "LoopCond"
        ]

    def nodes(self) -> list[TfNode]:
        controls = [name for node in self.enters for name in node.controls]
        leaving = {f"{node.name}:0": self._variable_of(node) for node in self.exits}
        if not self._is_regular() or None in leaving.values():
            inputs = [name for node in self.enters for name in node.inputs]
            return [TfNode(self.name, "Enter", inputs, controls, outputs=list(leaving))]
        index = self.index
        entries = {f"{node.name}:0": node.inputs[0] for node in self.enters}
        pairs = [sorted(node.inputs, key=lambda name: name not in entries) for node in self.merges]
        replaced = {*self.enters, *self.exits, *self.merges}
        inner = Index(self._plain(node) for node in index.nodes if node not in replaced)
        carried = [f"{node.name}:0" for node in self.merges]
        test, updated = [f"{self.tests[0].name}:0"], [step for _, step in pairs]
        cond, body = inner.ancestors(test), inner.ancestors(updated)
        read = {name for node in cond + body for name in node.inputs}
        fixed = [name for name in entries if name in read]
        attrs = {
            "cond": Body(self.name, carried + fixed, cond, test),
            "body": Body(self.name, carried + fixed, body, updated + fixed),
        }
        inputs = [entries[name] for name in [start for start, _ in pairs] + fixed]
        names = {variable: name for name, variable in leaving.items()}
        outputs = [names.get(variable, "") for variable in carried] + [""] * len(fixed)
        twins = [copy_of(names[v], name) for name, v in leaving.items() if names[v] != name]
        return [TfNode(self.name, FRAME, inputs, controls, attrs, outputs), *twins]

    def _is_regular(self) -> bool:
        """Whether it has the form that `tf.while_loop` and the lowering of While give it."""
        single = (*self.enters, *self.tests, *self.steps)
        return (
            len(self.tests) == 1
            and all(len(node.inputs) == 1 for node in single)
            and all(
                sorted(map(self.index.op_of, node.inputs)) == ["Enter", "NextIteration"]
                and any(f"{enter.name}:0" in node.inputs for enter in self.enters)
                for node in self.merges
            )
        )

    def _variable_of(self, leaving: TfNode) -> str | None:
        """The Merge whose last value an Exit hands out."""
        source = self.index.origin(leaving.inputs[0]) if leaving.inputs else ""
        switch = self.index.producer(source)
        if switch is None or switch not in self.switches or port(source):
            return None
        merged = self.index.origin(switch.inputs[0])
        return f"{owner(merged)}:0" if self.index.producer(merged) in self.merges else None

    def _plain(self, node: TfNode) -> TfNode:
        """Within one iteration, the nodes that steer the loop only pass a value on."""
        if node in self.switches:
            return copy_of(node.inputs[0], f"{node.name}:1", node.controls)
        if node in self.steps or node in self.tests:
            return copy_of(node.inputs[0], f"{node.name}:0", node.controls)
        return node
