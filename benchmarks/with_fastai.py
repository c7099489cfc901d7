"""fastai's usual recipe: ResNet50, 224 pixels, stock augmentation, ``fine_tune(5)``.

Takes a table of folds, the weights and a number of folds. Prints the seconds and the accuracy.
"""

import sys
import time

import pandas as pd
import torchvision
from fastai.vision import all as fastai
from safetensors.torch import load_file


def resnet50(**_: object) -> torchvision.models.ResNet:
    """Return the network with the same ImageNet weights as ours."""
    model = torchvision.models.resnet50()
    model.load_state_dict(load_file(sys.argv[2]))
    return model


if __name__ == "__main__":
    table, right, started = pd.read_csv(sys.argv[1]), [], time.perf_counter()
    for fold in range(int(sys.argv[3])):
        loaders = fastai.ImageDataLoaders.from_df(
            table.assign(held=table["fold"] == fold),
            "/",
            fn_col="path",
            label_col="label",
            valid_col="held",
            item_tfms=fastai.Resize(224),
            batch_tfms=[
                *fastai.aug_transforms(),
                fastai.Normalize.from_stats(*fastai.imagenet_stats),
            ],
        )
        learner = fastai.vision_learner(loaders, resnet50, cut=-2)
        with learner.no_bar(), learner.no_logging():
            learner.fine_tune(5)
            scores, labels = learner.get_preds()
        right += (scores.argmax(dim=1) == labels).tolist()
    print(time.perf_counter() - started, sum(right) / len(right))
