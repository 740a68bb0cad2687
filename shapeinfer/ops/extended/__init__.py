"""Rarer ops of the families one level up, by the same names. Most models need not import them."""
