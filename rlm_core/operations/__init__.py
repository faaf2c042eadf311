"""Declaring an operation and carrying it out. The core's only one looks after its jobs."""
