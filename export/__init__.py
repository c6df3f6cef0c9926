"""Models as a SavedModel and as ONNX and TFLite files, in standard ops only."""

from .folder import export_decoder

__all__ = ["export_decoder"]
