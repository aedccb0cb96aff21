"""Run an ONNX model on TVM and judge its outputs. Runs on Python 3.5 and later."""
