"""Rewriting the downloaded OCR models, once, so that they run faster."""

from pathlib import Path
from typing import Any

_WIDE_WEIGHTS = 96 * 192  # Narrower layers gain little.


_ORT = "com.microsoft"


def quantize_ocr_model(folder: Path) -> None:
    import onnx

    for path in folder.glob("*.onnx"):
        model = onnx.load(path)
        if "_rec_" in path.name:
            _free_height(model)
        _quantise_wide_layers(model)
        onnx.save(model, path)


def _free_height(model: Any) -> None:
    """Let the recogniser take lines 32 pixels high, which halves its work, as well as its native 48."""
    import onnx

    model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"
    del model.graph.value_info[:]
    # The last pooling folds three rows of features into one. As a mean, it folds any number of them.
    nodes = list(model.graph.node)
    index, pool = next((i, node) for i, node in enumerate(nodes) if node.op_type == "AveragePool")
    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    assert opset < 18, "ReduceMean takes its axes as an input from opset 18"
    model.graph.node.insert(index, onnx.helper.make_node("ReduceMean", [pool.input[0]], ["one_row"], axes=[2]))
    pool = model.graph.node[index + 1]
    pool.input[0] = "one_row"
    for attribute in pool.attribute:
        if attribute.name in ("kernel_shape", "strides"):
            attribute.ints[0] = 1


def _quantise_wide_layers(model: Any) -> None:
    """Most of the work is in wide 1 by 1 convolutions, which ONNX Runtime speeds up only as int8 matrix products."""
    import numpy as np
    from onnx.helper import make_node, make_opsetid
    from onnx.numpy_helper import from_array, to_array

    tensors, nodes = {tensor.name: tensor for tensor in model.graph.initializer}, []
    for node in model.graph.node:
        stored = tensors.get(node.input[1]) if node.op_type in ("Conv", "MatMul") else None
        if stored is None or np.prod(stored.dims[:2]) < _WIDE_WEIGHTS or np.prod(stored.dims[2:]) > 1:
            nodes.append(node)
            continue
        source, target, turned = node.input[0], node.output[0], node.op_type == "Conv"
        weights = to_array(stored)[:, :, 0, 0].T if turned else to_array(stored)
        scales = np.abs(weights).max(axis=0).clip(1e-12) / 127
        stored.CopyFrom(from_array(np.round(weights / scales).astype(np.int8), stored.name))
        model.graph.initializer.append(from_array(scales, f"{target} scales"))
        before, after = (f"{target} in", f"{target} out") if turned else (source, target)
        product = make_node("DynamicQuantizeMatMul", [before, stored.name, f"{target} scales"], [after], domain=_ORT)
        channels_last = make_node("Transpose", [source], [before], perm=[0, 2, 3, 1])
        channels_first = make_node("Transpose", [after], [target], perm=[0, 3, 1, 2])
        nodes += [channels_last, product, channels_first] if turned else [product]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.opset_import.append(make_opsetid(_ORT, 1))
