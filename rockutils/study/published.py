"""Numbers quoted from the two papers. Nothing here was measured by us."""

import pandas as pd

#: Aydın, Şener, Kılıç and Derviş 2025, doi:10.3390/min15090976: Tables 3 to 5, and the text on
#: Figure 7. Its Nanjing task is the whole set in three groups; its microfacies set has 5 classes.
FSHNET = pd.DataFrame(
    [
        ("vgg16", 0.90, None, 326.73, 6.54),
        ("inceptionv3", None, None, 200.86, 15.09),
        ("efficientnetv2b0", 0.94, None, 202.34, 13.64),
        ("vgg16+inceptionv3", None, None, 1294.96, 9.90),
        ("fusion", 0.98, 0.93, 1065.74, 7.21),
        ("fshnet", 0.9966, 0.95, None, 3.32),
    ],
    columns=["model", "nanjing", "sycamore", "training_seconds", "test_milliseconds"],
).set_index("model")

#: doi:10.3390/app152212274: Table 5.
ALTERATION = pd.DataFrame(
    [
        ("densenet121-adam", 1.00, 0.018, 927),
        ("densenet121-rmsprop", 1.00, 0.010, 1382),
        ("densenet121-sgd", 0.998, 0.026, 1088),
        ("densenet121-adadelta", 0.991, 0.042, 952),
        ("resnet50-adam", 0.993, 0.091, 931),
        ("resnet50-rmsprop", 1.00, 0.009, 1138),
        ("resnet50-sgd", 0.999, 0.026, 932),
        ("resnet50-adadelta", 0.998, 0.045, 973),
        ("vgg16-adam", 1.00, 0.013, 1270),
        ("vgg16-rmsprop", 0.961, 0.163, 1312),
        ("vgg16-sgd", 1.00, 0.020, 1064),
        ("vgg16-adadelta", 0.999, 0.024, 1259),
        ("inceptionv3-adam", 0.987, 0.099, 662),
        ("inceptionv3-rmsprop", 0.993, 0.030, 872),
        ("inceptionv3-sgd", 0.996, 0.034, 831),
        ("inceptionv3-adadelta", 1.00, 0.021, 674),
    ],
    columns=["model", "accuracy", "loss", "seconds"],
).set_index("model")
