"""The ops, one family a module. Each op's rules, kernel, lowering and cost stand together.

A subpackage holds a family of several modules. `shared` has what rules and kernels are made of.
"""
