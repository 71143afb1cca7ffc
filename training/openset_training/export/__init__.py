"""The two ONNX files, and the checks that they compute what was trained."""
