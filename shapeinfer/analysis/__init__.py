"""What follows from a solved model: its cost, the largest size that fits, and inputs to try."""
