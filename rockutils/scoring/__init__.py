"""From a model and folds to held-out predictions, scores and comparisons."""
