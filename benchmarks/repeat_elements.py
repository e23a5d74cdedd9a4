"""Repeat each element of a TensorFlow tensor along one axis, three ways, in three execution modes."""

from collections.abc import Callable
from typing import Any

from .harness import THREADS, Size, TensorFlow, Workload

SHAPE = (5, 1000, 1000)
AXIS = 1
REPEATS = 2


def by_split(tensor: Any) -> Any:
    import tensorflow as tf

    slices = tf.split(tensor, tensor.shape[AXIS], axis=AXIS)
    return tf.concat([piece for piece in slices for _ in range(REPEATS)], axis=AXIS)


def by_tile(tensor: Any) -> Any:
    import tensorflow as tf

    expanded = tf.expand_dims(tensor, AXIS + 1)
    tiled = tf.tile(expanded, [REPEATS if axis == AXIS + 1 else 1 for axis in range(len(expanded.shape))])
    return tf.reshape(tiled, [size * REPEATS if axis == AXIS else size for axis, size in enumerate(tensor.shape)])


def by_repeat(tensor: Any) -> Any:
    import tensorflow as tf

    return tf.repeat(tensor, REPEATS, axis=AXIS)


METHODS = {"split": by_split, "tile": by_tile, "tf.repeat": by_repeat}


class RepeatElements(Workload):
    """An operation is one evaluation. The input is a variable, because a constant's result is folded."""

    framework = TensorFlow
    variables = {"TF_CPP_MIN_LOG_LEVEL": "2"}
    axes = {"method": list(METHODS), "mode": ["session", "function", "eager"]}

    @staticmethod
    def smallest_size(device: str, method: str, mode: str) -> Size | None:
        return "quick" if mode == "function" else "standard"

    def prepare(self, device: str, method: str, mode: str) -> None:
        import numpy as np
        import tensorflow as tf

        values = np.random.random_sample(SHAPE)
        if mode == "session":
            self.evaluate = self.in_session(METHODS[method], values, TensorFlow.device_name(device))
            return
        self.input = tf.Variable(values)
        repeat = tf.function(METHODS[method], autograph=False) if mode == "function" else METHODS[method]
        self.evaluate = lambda: repeat(self.input)

    def in_session(self, repeat: Callable[[Any], Any], values: Any, device_name: str) -> Callable[[], Any]:
        import tensorflow as tf

        v1 = tf.compat.v1
        with tf.Graph().as_default() as graph, graph.device(device_name):
            fed = v1.placeholder(tf.float64, SHAPE)
            self.input = tf.Variable(fed)
            output = repeat(self.input)
        config = v1.ConfigProto(intra_op_parallelism_threads=THREADS, inter_op_parallelism_threads=THREADS)
        config.gpu_options.allow_growth = True
        self.session = v1.Session(graph=graph, config=config)
        self.cleanup.callback(self.session.close)
        self.session.run(self.input.initializer, {fed: values})
        # Fetching from a GPU would time the copy to the host. Running the operation alone leaves its result there.
        wanted = output if device_name == TensorFlow.device_name("cpu") else output.op
        return lambda: self.session.run(wanted)

    def time_repeat(self, device: str, method: str, mode: str) -> Any:
        return self.evaluate()
