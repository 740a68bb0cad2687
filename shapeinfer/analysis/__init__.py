"""What follows from a solved model: liveness, cost, and the largest size that fits."""
