"""Build a graph in Python, and infer its input from its output."""

import numpy as np

import shapeinfer
from shapeinfer.ops.axes import RemoveAxes
from shapeinfer.ops.linalg import MatMul

graph = shapeinfer.Graph()
x = graph.input("x", "float32")  # of unknown rank
rows = graph.add(RemoveAxes((0,)), [x])
graph.outputs = [graph.add(MatMul(), [rows, np.ones((4, 6), np.float32)], "y")]

print("x:", shapeinfer.infer_shapes(graph, outputs={"y": [5, 6]})["x"])
