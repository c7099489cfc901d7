"""The papers' methods, in plain Keras and scikit-learn."""
