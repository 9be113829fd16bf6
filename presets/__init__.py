"""Shipped presets and their weights."""
