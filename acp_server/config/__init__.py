"""Settings in layers, project trust, and the catalogue of models."""
