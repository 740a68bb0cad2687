"""What is known of the elements of a tensor of any size."""
