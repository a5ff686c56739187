"""The onnx back end."""
