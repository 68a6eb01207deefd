"""Writes small ONNX classifiers and readers: make_classifier_cases.py FOLDER. It needs the onnx package and OpenCV.

Each one's outputs are the means of its input's channels, so they show which pixels it was given.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

FREE = ("height", "width")


class Chain:
    """A graph whose nodes each take the result of the one before."""

    def __init__(self, *shape: int | str) -> None:
        self.input = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", *shape])
        self.nodes: list[NodeProto] = []
        self.stored: list[TensorProto] = []
        self.outputs: list[str] = []
        self.last = "x"

    def then(self, operator: str, *constants: ArrayLike, **attributes: object) -> "Chain":
        names = [f"constant{len(self.stored) + index}" for index in range(len(constants))]
        self.stored += map(numpy_helper.from_array, map(np.float32, constants), names)
        result = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, [self.last, *names], [result], **attributes))
        self.last = result
        return self

    def means(self, count: int, channels: int = 3) -> "Chain":
        return self.then("GlobalAveragePool").then("Flatten").then("MatMul", np.eye(channels, count))

    def steps(self, height: int, width: int, symbols: int = 5) -> "Chain":
        """[batch, symbols, steps], in which symbols 1 to 3 stand for the channels."""
        weights = 8 * (np.eye(symbols, 3, -1) - np.eye(symbols, 3, -1).sum(1, keepdims=True) / 3)
        self.then("AveragePool", kernel_shape=[height, width], strides=[height, width])
        self.then("Conv", weights[..., None, None], 5 * np.eye(1, symbols)[0])
        return self.then("ReduceMax", axes=[2], keepdims=0)

    def output(self, name: str) -> "Chain":
        self.nodes.append(helper.make_node("Identity", [self.last], [name]))
        self.outputs.append(name)
        return self

    def save(self, path: Path, **metadata: str) -> None:
        if not self.outputs:
            self.output("output")
        ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "case", [self.input], ports, self.stored)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
        helper.set_model_props(model, metadata)
        onnx.save(model, path)


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    cases = {
        "logits": Chain(3, *FREE).means(1000),
        "softmax": Chain(3, 64, 64).means(3).then("Softmax"),
        "log-softmax": Chain(3, 64, 64).means(128).then("LogSoftmax"),
        "sigmoid": Chain(3, 64, 64).means(3).then("Sigmoid"),
        "binary": Chain(3, 64, 64).means(1).then("Sigmoid"),
        "number": Chain(3, 64, 64).means(1),
        "eighty": Chain(3, 64, 64).means(80),
        "reid": Chain(3, 256, 128).means(512),
        "face": Chain(3, 112, 112).means(512),
        "face-of-bytes": Chain(3, 112, 112).then("Sub", 127.5).then("Mul", 1 / 128).means(128),
        "grey": Chain(48, 48, 1).then("Transpose", perm=[0, 3, 1, 2]).means(2, 1),
        "two-heads": Chain(3, 64, 64).means(512).output("features").then("MatMul", np.eye(512, 3)).output("logits"),
        "old-paddle": Chain(3, *FREE).steps(32, 4).then("Transpose", perm=[0, 2, 1]).then("Softmax"),
        "steps-first": Chain(3, 32, 100).steps(32, 4).then("Transpose", perm=[2, 0, 1]),
        "steps-last": Chain(3, 24, 96).steps(24, 4, 68),
        "slots": Chain(3, 64, 128).steps(64, 16).then("Transpose", perm=[0, 2, 1]).then("Softmax"),
    }
    for name, chain in cases.items():
        chain.save(folder / f"{name}.onnx")
    paddle = Chain(3, *FREE).steps(48, 8).then("Transpose", perm=[0, 2, 1]).then("Softmax")
    paddle.save(folder / "new-paddle.onnx", character="b\ng\nr")
    yolo = {"task": "classify", "stride": "1", "imgsz": "[64, 64]", "names": "{0: 'red', 1: 'green', 2: 'blue'}"}
    Chain(3, 64, 64).means(3).then("Softmax").save(folder / "yolo.onnx", **yolo)

    cv2.imwrite(str(folder / "orange.png"), np.full((90, 120, 3), (50, 100, 200), np.uint8))
    colours = {"r": (0, 0, 255), "g": (0, 255, 0), "b": (255, 0, 0), "-": (128, 128, 128)}
    line = np.uint8([[colours[letter] for letter in "rg-gb"]])
    cv2.imwrite(str(folder / "line.png"), line.repeat(40, 0).repeat(40, 1))
    cv2.imwrite(str(folder / "long-line.png"), line.repeat(20, 0).repeat(200, 1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
