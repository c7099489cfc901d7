"""Run an ONNX graph on the CPU with OpenVINO, which starts and computes faster than TensorFlow."""

import sys
from collections.abc import Callable, Iterable

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from rockutils import store
from rockutils.machine import CORES

# OpenVINO's model converter reports usage to Intel as soon as it is imported. We never import it.
_converter = sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
try:
    import openvino
finally:
    if _converter is None:
        del sys.modules["openvino.tools.ovc"]


def processor() -> str:
    """Return the CPU's name."""
    return openvino.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()


class Engine:
    """A compiled graph, which the store keeps.

    Parameters
    ----------
    identity
        Whatever decides the graph, besides our code; None for a graph that is not to be kept.
    build
        Returns the graph as bytes. It is called only if the store does not have it.
    dtype
        ``float32`` or ``mixed_bfloat16``.
    """

    def __init__(self, identity: object, build: Callable[[], bytes], dtype: str):
        core = openvino.Core()
        settings = {
            "INFERENCE_PRECISION_HINT": "f32" if dtype == "float32" else "bf16",
            "PERFORMANCE_HINT": "THROUGHPUT",  # a request on each core
            "INFERENCE_NUM_THREADS": CORES,
            "ENABLE_CPU_PINNING": False,
        }

        def compile_graph() -> store.Arrays:
            compiled = core.compile_model(core.read_model(build()), "CPU", settings)
            return {"bytes": np.frombuffer(compiled.export_model().getbuffer(), np.uint8)}

        machine = openvino.__version__, processor(), __cpu_features__
        inputs = None if identity is None else [identity, settings, machine]
        saved = store.cached("engines", inputs, compile_graph)
        self._compiled = core.import_model(openvino.Tensor(saved["bytes"]), "CPU", settings)
        self._memory = saved  # The compiled graph reads its weights from here.

    def __call__(self, batches: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Run some batches side by side, and return the graph's first output for each."""
        requests = []
        for batch in batches:
            requests.append(self._compiled.create_infer_request())
            requests[-1].start_async([batch])
        for request in requests:
            request.wait()
        return [request.get_output_tensor(0).data.copy() for request in requests]
