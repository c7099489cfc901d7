"""Keras's four optimizers at their default settings, through TensorFlow's fused kernels.

A fused kernel passes over the weights once and needs no traced graph. With a head of 88 million
weights that is several times faster, and its memory is freed when the fit ends.
"""

from collections.abc import Sequence

from rockutils.models.runtime import tf

OPTIMIZERS = {"adam": "Adam", "rmsprop": "RMSprop", "sgd": "SGD", "adadelta": "Adadelta"}
EPSILON = 1e-7


class Optimizer:
    """Applies gradients to variables. ``rate`` may be changed between steps."""

    def __init__(self, name: str, rate: float, variables: Sequence[tf.Variable]):
        self.name, self.rate, self.variables, self.steps = name, float(rate), variables, 0
        slots = 0 if name == "sgd" else 2
        self.slots = [[tf.Variable(tf.zeros(v.shape)) for _ in range(slots)] for v in variables]

    def step(self, gradients: Sequence[tf.Tensor]) -> None:
        """Update every variable once."""
        self.steps += 1
        for variable, slots, gradient in zip(self.variables, self.slots, gradients, strict=True):
            self._apply(variable.handle, [slot.handle for slot in slots], gradient)

    def _apply(self, var: tf.Tensor, slots: list[tf.Tensor], grad: tf.Tensor) -> None:
        common = {"var": var, "grad": grad, "lr": self.rate, "epsilon": EPSILON}
        if self.name == "adam":
            powers = {"beta1_power": 0.9**self.steps, "beta2_power": 0.999**self.steps}
            tf.raw_ops.ResourceApplyAdam(
                m=slots[0], v=slots[1], beta1=0.9, beta2=0.999, **powers, **common
            )
        elif self.name == "rmsprop":
            tf.raw_ops.ResourceApplyRMSProp(
                ms=slots[0], mom=slots[1], rho=0.9, momentum=0.0, **common
            )
        elif self.name == "adadelta":
            tf.raw_ops.ResourceApplyAdadelta(
                accum=slots[0], accum_update=slots[1], rho=0.95, **common
            )
        else:
            tf.raw_ops.ResourceApplyGradientDescent(var=var, alpha=self.rate, delta=grad)
