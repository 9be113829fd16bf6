"""Fits the learned stages from noisy/clean pairs."""
