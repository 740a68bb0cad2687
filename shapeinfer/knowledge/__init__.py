"""What is known of the symbols: domains, relations, trial sizes, and the z3 and sympy tiers."""
