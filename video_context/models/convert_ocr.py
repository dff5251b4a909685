"""Rewriting the downloaded OCR models, once, so that they run faster."""

import math
from pathlib import Path
from typing import Any

_LEAST_WEIGHTS = 96 * 192  # Narrower layers gain little from int8.
_LARGEST_INT8 = 127
_RUNTIME_DOMAIN = "com.microsoft"  # of ONNX Runtime's own operators


def quantize_ocr_model(folder: Path) -> None:
    """Rewrite each model in the folder with int8 weights in its wide layers, and let the recogniser take any height."""
    import onnx

    for path in folder.glob("*.onnx"):
        model = onnx.load(path)
        if "_rec_" in path.name:
            _allow_any_height(model)
        _quantize_wide_layers(model)
        onnx.save(model, path)


def _allow_any_height(model: Any) -> None:
    """Let the recogniser take lines 32 pixels high, which halves its work, as well as its native 48."""
    from onnx.helper import make_node

    model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"
    del model.graph.value_info[:]
    # The last pooling folds three rows of features into one. As a mean, it folds any number of them.
    index = next(index for index, node in enumerate(model.graph.node) if node.op_type == "AveragePool")
    features = model.graph.node[index].input[0]
    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    assert opset < 18, "ReduceMean takes its axes as an input from opset 18"
    model.graph.node.insert(index, make_node("ReduceMean", [features], ["one_row"], axes=[2]))
    pooling = model.graph.node[index + 1]
    pooling.input[0] = "one_row"
    for attribute in pooling.attribute:
        if attribute.name in ("kernel_shape", "strides"):
            attribute.ints[0] = 1


def _quantize_wide_layers(model: Any) -> None:
    """Turn the wide 1 by 1 convolutions, which are most of the work, into int8 matrix products.

    `onnxruntime.quantization` would make them ConvInteger nodes, which run slower than the float ones.
    """
    from onnx.helper import make_opsetid

    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes = []
    for node in model.graph.node:
        weights = tensors.get(node.input[1]) if node.op_type in ("Conv", "MatMul") else None
        if weights is not None and _is_wide_matrix(weights):
            nodes += _as_int8_product(model, node, weights)
        else:
            nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.opset_import.append(make_opsetid(_RUNTIME_DOMAIN, 1))


def _is_wide_matrix(weights: Any) -> bool:
    rows, columns, *kernel = weights.dims
    return bool(rows * columns >= _LEAST_WEIGHTS and math.prod(kernel) == 1)


def _as_int8_product(model: Any, node: Any, weights: Any) -> list[Any]:
    """Quantize the weights in place, with a scale for each output channel, and return the node's replacements."""
    import numpy as np
    from onnx.helper import make_node
    from onnx.numpy_helper import from_array, to_array

    source = node.input[0]
    target = node.output[0]
    is_convolution = node.op_type == "Conv"
    matrix = to_array(weights)[:, :, 0, 0].T if is_convolution else to_array(weights)
    scales = np.abs(matrix).max(axis=0).clip(1e-12) / _LARGEST_INT8
    weights.CopyFrom(from_array(np.round(matrix / scales).astype(np.int8), weights.name))
    scales_name = f"{target} scales"
    model.graph.initializer.append(from_array(scales, scales_name))

    def product(before: str, after: str) -> Any:
        return make_node("DynamicQuantizeMatMul", [before, weights.name, scales_name], [after], domain=_RUNTIME_DOMAIN)

    if not is_convolution:
        return [product(source, target)]
    return [
        make_node("Transpose", [source], [f"{target} in"], perm=[0, 2, 3, 1]),  # A product wants the channels last.
        product(f"{target} in", f"{target} out"),
        make_node("Transpose", [f"{target} out"], [target], perm=[0, 3, 1, 2]),
    ]
