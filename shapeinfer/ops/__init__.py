"""The ops, one family a module. Each op's rules, kernel and lowering stand together.

A subpackage holds a family of several modules, but for `extended`, which has the rarer ops of the
families here, and `shared`, which has what rules and kernels are made of.
"""
