"""TensorFlow graphs: read a GraphDef or a SavedModel, map its nodes to ops, write it back."""
