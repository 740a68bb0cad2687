"""Values that are no plain tensors: sequences, optionals, variables, and sparse tensors."""
