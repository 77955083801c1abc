"""Stacks of kernel machines over time and frequency bands, and how they are fitted."""
