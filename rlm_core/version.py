"""The version of rlm-framework."""

__version__ = "0.1.0"
