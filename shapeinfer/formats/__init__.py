"""Readers and writers. Only this package knows protobuf, opsets and attribute names."""
