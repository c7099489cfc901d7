"""The five networks, each as a list of stages; the last stage is the block that is fine-tuned.

They follow the published weights, which differ from ``keras.applications`` in padding, in where
ResNet50 takes its stride, and in what Inception's average pooling counts.
"""

from collections.abc import Callable
from functools import partial
from itertools import count, takewhile

from rockutils.models.layers import Pretrained
from rockutils.models.runtime import KerasTensor, layers

Stage = Callable[[Pretrained, KerasTensor], KerasTensor]


def _units(net: Pretrained, pattern: str, layer: str, start: int = 0) -> list[str]:
    """List the numbered units of a stage, as many as the weights hold."""
    paths = (pattern.format(number) for number in count(start))
    return list(takewhile(lambda path: net.has(f"{path}.{layer}"), paths))


def _vgg_block(numbers: tuple[int, ...], net: Pretrained, x: KerasTensor) -> KerasTensor:
    for number in numbers:
        x = net.conv(x, f"features.{number}", activation="relu")
    return net.plain(layers.MaxPooling2D, 2)(x)


def _stem(conv: str, norm: str, net: Pretrained, x: KerasTensor) -> KerasTensor:
    x = net.conv(x, conv, norm, "relu", stride=2, padding=3)
    return net.plain(layers.MaxPooling2D, 3, 2)(net.plain(layers.ZeroPadding2D, 1)(x))


def _resnet_stage(stage: int, net: Pretrained, x: KerasTensor) -> KerasTensor:
    for number, unit in enumerate(_units(net, f"layer{stage}.{{}}", "conv1")):
        stride = 2 if number == 0 and stage > 1 else 1
        y = net.conv(x, f"{unit}.conv1", f"{unit}.bn1", "relu")
        y = net.conv(y, f"{unit}.conv2", f"{unit}.bn2", "relu", stride, 1 if stride > 1 else "same")
        y = net.conv(y, f"{unit}.conv3", f"{unit}.bn3")
        if number == 0:
            x = net.conv(x, f"{unit}.downsample.0", f"{unit}.downsample.1", stride=stride)
        x = net.plain(layers.Activation, "relu")(net.plain(layers.Add)([x, y]))
    return x


def _densenet_stage(stage: int, net: Pretrained, x: KerasTensor) -> KerasTensor:
    for unit in _units(net, f"features.denseblock{stage}.denselayer{{}}", "conv1", start=1):
        y = net.conv(net.norm(x, f"{unit}.norm1", "relu"), f"{unit}.conv1", f"{unit}.norm2", "relu")
        x = net.plain(layers.Concatenate)([x, net.conv(y, f"{unit}.conv2")])
    if stage == 4:
        return net.norm(x, "features.norm5", "relu")
    transition = f"features.transition{stage}"
    x = net.plain(layers.AveragePooling2D, 2)(net.norm(x, f"{transition}.norm", "relu"))
    return net.conv(x, f"{transition}.conv")  # A 1x1 convolution commutes with the pooling.


def _efficientnet_unit(net: Pretrained, x: KerasTensor, unit: str, stride: int) -> KerasTensor:
    if net.has(f"{unit}.conv_exp"):  # fused MBConv
        y = net.conv(x, f"{unit}.conv_exp", f"{unit}.bn1", "silu", stride)
        y = net.conv(y, f"{unit}.conv_pwl", f"{unit}.bn2")
    else:  # MBConv with squeeze and excitation
        y = net.conv(x, f"{unit}.conv_pw", f"{unit}.bn1", "silu")
        y = net.conv(y, f"{unit}.conv_dw", f"{unit}.bn2", "silu", stride)
        gate = net.plain(layers.GlobalAveragePooling2D, keepdims=True)(y)
        gate = net.conv(gate, f"{unit}.se.conv_reduce", activation="silu")
        gate = net.conv(gate, f"{unit}.se.conv_expand", activation="sigmoid")
        y = net.conv(net.plain(layers.Multiply)([y, gate]), f"{unit}.conv_pwl", f"{unit}.bn3")
    return y if unit.endswith(".0") else net.plain(layers.Add)([x, y])


def _efficientnet_stage(stage: int, net: Pretrained, x: KerasTensor) -> KerasTensor:
    if stage == 0:
        x = net.conv(x, "conv_stem", "bn1", "silu", stride=2)
        return net.conv(x, "blocks.0.0.conv", "blocks.0.0.bn1", "silu")
    for number, unit in enumerate(_units(net, f"blocks.{stage}.{{}}", "conv_pwl")):
        x = _efficientnet_unit(net, x, unit, stride=2 if number == 0 and stage != 4 else 1)
    return net.conv(x, "conv_head", "bn2", "silu") if stage == 5 else x


def _chain(net: Pretrained, x: KerasTensor, path: str, reduce: bool = False) -> KerasTensor:
    """Apply an Inception branch; with ``reduce``, its last convolution halves the grid."""
    steps = _units(net, f"{path}_{{}}", "conv", start=1) or [path]
    for step in steps:
        stride, padding = (2, "valid") if reduce and step == steps[-1] else (1, "same")
        x = net.conv(x, f"{step}.conv", f"{step}.bn", "relu", stride, padding)
    return x


def _inception_module(net: Pretrained, x: KerasTensor, module: str) -> KerasTensor:
    def branch(name: str, y: KerasTensor = x, reduce: bool = False) -> KerasTensor:
        return _chain(net, y, f"Mixed_{module}.branch{name}", reduce)

    if module in ("6a", "7a"):
        second = "3x3dbl" if module == "6a" else "7x7x3"
        parts = [branch(name, reduce=True) for name in ("3x3", second)]
        return net.plain(layers.Concatenate)([*parts, net.plain(layers.MaxPooling2D, 3, 2)(x)])
    if module[0] == "7":
        single, double = branch("3x3"), branch("3x3dbl")
        parts = [branch(f"3x3_2{side}", single) for side in "ab"]
        parts += [branch(f"3x3dbl_3{side}", double) for side in "ab"]
    else:
        names = ("5x5", "3x3dbl") if module[0] == "5" else ("7x7", "7x7dbl")
        parts = [branch(name) for name in names]
    pooled = net.plain(layers.AveragePooling2D, 3, 1)(net.plain(layers.ZeroPadding2D, 1)(x))
    return net.plain(layers.Concatenate)([branch("1x1"), *parts, branch("_pool", pooled)])


def _inception_stem(net: Pretrained, x: KerasTensor) -> KerasTensor:
    for name in ("1a_3x3", "2a_3x3", "2b_3x3", "3b_1x1", "4a_3x3"):
        stride, padding = 2 if name == "1a_3x3" else 1, "same" if name == "2b_3x3" else "valid"
        x = net.conv(x, f"Conv2d_{name}.conv", f"Conv2d_{name}.bn", "relu", stride, padding)
        if name in ("2b_3x3", "4a_3x3"):
            x = net.plain(layers.MaxPooling2D, 3, 2)(x)
    return x


def _inception_stage(modules: str, net: Pretrained, x: KerasTensor) -> KerasTensor:
    for module in modules.split():
        x = _inception_module(net, x, module)
    return x


STAGES: dict[str, list[Stage]] = {
    "vgg16": [
        partial(_vgg_block, numbers)
        for numbers in ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
    ],
    "efficientnetv2b0": [partial(_efficientnet_stage, stage) for stage in range(6)],
    "resnet50": [
        partial(_stem, "conv1", "bn1"),
        *(partial(_resnet_stage, stage) for stage in range(1, 5)),
    ],
    "densenet121": [
        partial(_stem, "features.conv0", "features.norm0"),
        *(partial(_densenet_stage, stage) for stage in range(1, 5)),
    ],
    "inceptionv3": [
        _inception_stem,
        *(partial(_inception_stage, m) for m in ("5b 5c 5d", "6a 6b 6c 6d 6e", "7a 7b", "7c")),
    ],
}
