"""Our default model and its runtime, which need no TensorFlow."""
