"""A model as ONNX. It needs the onnx extra."""
