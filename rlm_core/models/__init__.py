"""Calls to models. Providers translate; the gateway does everything that they have in common."""
