"""Errors, limits, progress, settings and worker processes."""
