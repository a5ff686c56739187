"""Any consumer of an ONNX model. The back ends that take such models build on this."""
