"""worker.py backend|real TEST_DATA: the part of false_alarms.py that runs under the toolchain's Python.

It writes results.json, which gives for each group the number of tries and the models that failed the comparison.
"""

import contextlib
import importlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

compare = importlib.import_module("compare")
model_io = importlib.import_module("model_io")
INPUTS = 10
LANGUAGE_MODEL = "Xenova/all-MiniLM-L6-v2"
Try = tuple[str, str, Path, dict[str, Any]]  # These are its group, its name, the model, and the values of its inputs.


def stored(folder: Path, kind: str, ports: Any) -> dict[str, Any]:
    """Only tensors are read."""
    files = {port.name: folder / f"test_data_set_0/{kind}_{at}.pb" for at, port in enumerate(ports)}
    tensors = (port.name for port in ports if port.type.HasField("tensor_type"))
    return {name: onnx.numpy_helper.to_array(onnx.load_tensor(files[name])) for name in tensors}


def backend(data: Path) -> Iterator[Try]:
    for path in sorted(data.glob("*/*/model.onnx")):
        graph = onnx.load(path).graph
        fed = [port for port in graph.input if port.name not in {each.name for each in graph.initializer}]
        try:
            given = {
                name: array for name, array in stored(path.parent, "input", fed).items() if array.dtype.isbuiltin == 1
            }
            feeds = model_io.completed(path.read_bytes(), given, {})
            results = compare.run_model.runner(str(path), {})(feeds)
            # A random model, or one with an input that was made up, is healthy if it runs.
            comparable = len(given) == len(fed) and not compare.may_be_random(path.read_bytes())
            for name, expected in stored(path.parent, "output", graph.output).items() if comparable else ():
                if name in results and expected.dtype.kind in "biuf":
                    np.testing.assert_allclose(results[name], expected, rtol=1e-2, atol=1e-3)
        except Exception:  # ONNX Runtime lacks this op or type, or is really wrong.
            continue
        given = {name: array.astype(str) if array.dtype == object else array for name, array in given.items()}
        yield "backend tests, stored inputs", path.parent.name, path, given
        yield "backend tests, made-up inputs", path.parent.name, path, {}


def with_weights(path: Path, random: Any) -> Path:
    """The ONNX package has the graphs of well-known networks, but each weight there is a constant."""
    model = onnx.version_converter.convert_version(onnx.load(path), 13)
    graph, shapes = model.graph, {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        spread = (2 / np.prod(shape[1:])) ** 0.5
        array = random.normal(0, spread, shape) if len(shape) > 1 else random.uniform(0.2, 0.6, shape)
        graph.initializer.append(onnx.numpy_helper.from_array(array.astype("f"), node.output[0]))
        graph.node.remove(node)
    for port in [port for port in graph.input if port.name in shapes]:
        graph.input.remove(port)
    if graph.node[-1].op_type == "Softmax":  # Probabilities are too small to exceed the tolerance.
        graph.node[-1].op_type = "Identity"
        del graph.node[-1].attribute[:]
    model.ir_version = 8
    onnx.save(model, path.name)
    return Path(path.name)


def real(data: Path) -> Iterator[Try]:
    from onnxruntime import quantization

    random, download = np.random.default_rng(0), importlib.import_module("huggingface_hub").hf_hub_download

    def tokens() -> dict[str, Any]:
        ids = random.integers(1000, 30000, (1, random.integers(4, 40)))
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}

    models = {"MiniLM": (Path(download(LANGUAGE_MODEL, "onnx/model.onnx")), [tokens() for _ in range(INPUTS)])}
    for name in ("squeezenet", "shufflenet"):
        path = with_weights(data / f"light/light_{name}.onnx", random)
        images = (random.standard_normal((1, 3, 224, 224)).astype("f") for _ in range(INPUTS))
        models[name] = path, [{onnx.load(path).graph.input[0].name: image} for image in images]

    class Calibration:
        def __init__(self, inputs: list[dict[str, Any]]) -> None:
            self.inputs = iter(inputs[:3])

        def get_next(self) -> dict[str, Any] | None:
            return next(self.inputs, None)

    for name, (path, inputs) in models.items():
        forms = {"float": Path(shutil.copyfile(path, f"{name}-float.onnx"))}
        forms |= {form: Path(f"{name}-{form}.onnx") for form in ("dynamic", "QDQ-int8", "QDQ-uint8")}
        quantization.quantize_dynamic(forms["float"], forms["dynamic"], weight_type=quantization.QuantType.QUInt8)
        for form, kind in (("QDQ-int8", quantization.QuantType.QInt8), ("QDQ-uint8", quantization.QuantType.QUInt8)):
            quantization.quantize_static(forms["float"], forms[form], Calibration(inputs), activation_type=kind)
        for form, file in forms.items():
            yield from ((f"{name}, {form}", f"{file.stem}-{at}", file, values) for at, values in enumerate(inputs))


def fails(path: Path) -> bool:
    """The comparison runs in a child, because a model may kill its process."""
    if not (child := os.fork()):
        with contextlib.suppress(BaseException):
            os._exit(compare.main(str(path), {}, []))
        os._exit(1)
    return bool(os.waitpid(child, 0)[1])


def main(part: str, data: str) -> None:
    ort.set_default_logger_severity(4)
    np.seterr(all="ignore")
    results: dict[str, list[Any]] = {}
    for at, (group, name, source, values) in enumerate({"backend": backend, "real": real}[part](Path(data))):
        path = Path(f"{at}/{name}.onnx").absolute()
        path.parent.mkdir()
        shutil.copyfile(source, path)
        if values:
            np.savez(path.with_suffix(".npz"), **values)
        result = results.setdefault(group, [0, []])
        result[0] += 1
        if fails(path):
            result[1].append(str(path))
        else:
            shutil.rmtree(path.parent)
    Path("results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
