"""A table to a fitted model: backbones, cached features, fine-tuning, ReliefF and Grad-CAM."""

import os

# TensorFlow reads these when it is first imported, which only modules of this folder do.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ["KERAS_BACKEND"] = "tensorflow"
