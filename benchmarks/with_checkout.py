"""The standard profile's networks on a twentieth of its images, with any version of rockutils.

Takes the published table of the grid, whose epochs it repeats, and a file for the test labels.
"""

import sys

import numpy as np
import pandas as pd

from rockutils import load_collection, make_model

FSHNET = "vgg16", "inceptionv3", "efficientnetv2b0", "vgg16+inceptionv3", "fusion"

if __name__ == "__main__":
    labels = []
    table = load_collection("alteration").sample(250, random_state=0).assign(group=range(250))
    for row in pd.read_csv(sys.argv[1]).itertuples():
        model = make_model(row.model, epochs=row.epochs, patience=None, keep=False)
        labels += list(model.fit(table[:175], validation=table[175:200]).predict(table[200:]))
    table, fold = load_collection("sycamore").sample(40, random_state=0), np.arange(40) % 5
    for name in FSHNET:
        for held in (fold == number for number in range(5)):
            labels += list(make_model(name, keep=False).fit(table[~held]).predict(table[held]))
    np.save(sys.argv[2], np.array(labels, str))
