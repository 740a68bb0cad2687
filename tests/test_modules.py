"""Modules are read from the nodes' names."""

from shapeinfer.graph import Graph
from shapeinfer.graph.modules import modules_of
from shapeinfer.ops.sources import ShapeOf


def modules_of_a_chain(*names):
    graph = Graph()
    tensor = graph.input("x")
    for name in names:
        tensor = graph.add(ShapeOf(), [tensor], name=name)
    return list(modules_of(graph.nodes).values())


def test_all_but_the_last_part_of_a_name_is_the_module():
    found = modules_of_a_chain("/enc/layer.0/MatMul", "enc/norm/Add", "/Add")
    assert found == [("enc", "layer.0"), ("enc", "norm"), ()]


def test_a_node_without_a_path_joins_the_module_that_holds_both_its_neighbours():
    found = modules_of_a_chain("/a/b/X", "Cast_1", "Cast_2", "/a/b/Y", "Cast_3", "/a/c/Z", "Last")
    assert found == [*[("a", "b")] * 4, ("a",), ("a", "c"), ()]
