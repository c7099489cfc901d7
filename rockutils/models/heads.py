"""The two papers' classification heads. Each returns the features it sees, and its logits."""

from rockutils.models.runtime import KerasTensor, keras, layers


def pooled_head(
    maps: list[KerasTensor], classes: int, units: int, momentum: float
) -> tuple[KerasTensor, KerasTensor]:
    """FSHNet's head: average each backbone's map, join them, one dense layer, softmax."""
    pooled = [layers.GlobalAveragePooling2D()(x) for x in maps]  # (batch, channels) each
    features = layers.Concatenate()(pooled)  # (batch, 512 + 1280) for the fusion
    x = layers.Dense(units, activation="relu")(features)
    return features, layers.Dense(classes)(x)  # The loss and predict_proba apply the softmax.


def flatten_head(
    maps: list[KerasTensor], classes: int, units: int, momentum: float
) -> tuple[KerasTensor, KerasTensor]:
    """The alteration paper's head, which keeps every position of the map."""
    l2 = keras.regularizers.L2(1e-5)
    features = layers.Concatenate()([layers.Flatten()(x) for x in maps])  # (batch, h * w * c)
    x = layers.BatchNormalization(momentum=momentum)(features)
    x = layers.Dense(units, activation="relu", kernel_regularizer=l2)(x)
    x = layers.Dropout(0.25)(x)
    x = layers.BatchNormalization(momentum=momentum)(x)
    return features, layers.Dense(classes, kernel_regularizer=l2)(x)


HEADS = {"pooled": pooled_head, "flatten": flatten_head}
