"""What the plugins that run ONNX models have in common."""

import os


def disable_onnx_telemetry() -> None:
    """Call this before importing ONNX Runtime, which otherwise reports its use to its makers."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
