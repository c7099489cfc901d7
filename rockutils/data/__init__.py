"""Files to one table: images, collections, fields and splits. Never imports TensorFlow."""
