"""Export a trained model as an ONNX file. This needs the optional `onnx` dependencies."""
