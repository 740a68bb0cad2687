"""The result of an inference: facts, requirements, explanations, text and JSON."""
