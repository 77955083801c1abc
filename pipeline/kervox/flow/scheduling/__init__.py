"""Cutting work into tasks, and feeding them to workers."""
