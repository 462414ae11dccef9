"""A whole driver as one ONNX graph. Each sensor and each controller supplies its own part."""
