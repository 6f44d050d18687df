"""ONNX Runtime's operators on the CPU, each as a model of one node."""

from functools import cache

import numpy as np
import onnxruntime
from onnx import helper


@cache
def session(operator, names, types, **attributes):
    *inputs, output = (helper.make_tensor_value_info(n, t, None) for n, t in zip(names, types, strict=True))
    node = helper.make_node(operator, names[:-1], names[-1:], **attributes)
    graph = helper.make_graph([node], operator, inputs, [output])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def run(operator, arrays, **attributes):
    """The last array is the output. They are bound by address, since `run` takes no FP8 arrays."""
    types = tuple(helper.np_dtype_to_tensor_dtype(array.dtype) for array in arrays.values())
    model = session(operator, tuple(arrays), types, **attributes)
    binding = model.io_binding()
    for (name, array), kind in zip(arrays.items(), types, strict=True):
        bind = binding.bind_output if name == "out" else binding.bind_input
        bind(name, "cpu", 0, kind, array.shape, array.ctypes.data)
    model.run_with_iobinding(binding)


def cast(x, out, **attributes):
    run("Cast", {"x": x, "out": out}, to=helper.np_dtype_to_tensor_dtype(out.dtype), **attributes)


def quantize(x, scale, out, **attributes):
    zero = np.zeros(scale.shape, out.dtype)
    run("QuantizeLinear", {"x": x, "scale": scale, "zero": zero, "out": out}, **attributes)


def dequantize(x, scale, out, **attributes):
    run("DequantizeLinear", {"x": x, "scale": scale, "out": out}, **attributes)
