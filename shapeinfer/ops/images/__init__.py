"""Resizing, sampling and recoloring images, and the ops of object detectors."""
