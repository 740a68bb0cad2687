"""Tensors of small codes that stand for floats."""
