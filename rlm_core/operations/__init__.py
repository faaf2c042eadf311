"""Declaring an operation and carrying it out. The core has two: one for jobs, one for plugins."""
