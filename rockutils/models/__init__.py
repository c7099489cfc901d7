"""A table to a fitted model: backbones, cached features, fine-tuning, ReliefF and Grad-CAM."""
