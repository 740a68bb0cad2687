"""Run a graph on the numpy kernels, and hold inferred facts against real runs."""
