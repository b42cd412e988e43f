"""A second model's opinion, and the narrowing that keeps it from widening what runs."""
