"""What the ops share: relations for their rules, and arithmetic for their kernels."""
