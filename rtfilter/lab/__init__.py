"""Seeded signals, demos and metrics."""
