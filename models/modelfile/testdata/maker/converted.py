"""ONNX from scikit-learn, from ONNX Runtime's optimiser and in the styles of other converters, and .nnet."""

import pickle
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from corpus import Corpus
from onnx import numpy_helper
from skl2onnx import to_onnx
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

RANDOM = np.random.default_rng(0)
ROWS = (RANDOM.integers(-128, 128, (24, 4)) / 64).astype(np.float32)


def scores(estimator: Any) -> np.ndarray:
    """What a fitted pipeline's network gives before its final activation."""
    network = estimator[-1]
    head, network.out_activation_ = network.out_activation_, "identity"
    result = network._forward_pass_fast(estimator[:-1].transform(ROWS[:4]) if len(estimator) > 1 else ROWS[:4])
    network.out_activation_ = head
    return result


def scikit_learn(c: Corpus) -> None:
    size = {"hidden_layer_sizes": (6, 5), "max_iter": 3, "random_state": 0}
    cases: dict[str, tuple[list[Any], Any, dict[str, Any]]] = {
        "classes": ([MLPClassifier(**size)], [0, 1, 2] * 8, {"head": "softmax"}),
        "named": ([StandardScaler(), MLPClassifier(activation="logistic", **size)], ["b", "c", "a"] * 8, {"head": "softmax", "classes": ["a", "b", "c"]}),
        "binary": ([MinMaxScaler(), MLPClassifier(**size)], [3, 7] * 12, {"head": "sigmoid", "classes": ["3", "7"], "widths": [4, 6, 5, 1]}),
        "regressor": ([StandardScaler(), MLPRegressor(activation="identity", **size)], ROWS[:, 0], {"widths": [4, 6, 5, 1]}),
        "targets": ([MLPRegressor(**size)], ROWS[:, :3], {}),
    }
    for name, (steps, targets, fields) in cases.items():
        estimator = make_pipeline(*steps).fit(ROWS, targets)
        plain = {id(steps[-1]): {"zipmap": False}} if "head" in fields else None
        for suffix, rows, options in [("", ROWS, {}), ("_old", ROWS.astype(np.float64), {"options": plain, "target_opset": 11})]:
            onnx.save(to_onnx(estimator, rows[:1], **options), c.folder / f"sklearn_{name}{suffix}.onnx")
            c.add(f"sklearn_{name}{suffix}.onnx", ROWS[:4].tolist(), scores(estimator).tolist(), tolerance=1e-5, **fields)
    estimator = make_pipeline(SimpleImputer(), MLPRegressor(**size)).fit(ROWS, ROWS[:, :3])
    onnx.save(to_onnx(estimator, ROWS[:1]), c.folder / "sklearn_imputer.onnx")
    c.add("sklearn_imputer.onnx", ROWS[:4].tolist(), scores(estimator).tolist(), tolerance=1e-5, assumes=["imputer"])
    c.refuse("sklearn.pkl", lambda p: p.write_bytes(pickle.dumps(estimator)), "skl2onnx")


SHAPES = {"A": (4, 6), "a": (6,), "B": (6, 5), "b": (5,), "C": (5, 3), "c": (3,), "m": (4,), "row": (1, 6), "col": (6, 1)}
TAIL = "p = Gemm(h, B, b) q = Tanh(p) y = Gemm(q, C, c)"


def spelt(body: str, opset: int, inputs: str) -> onnx.ModelProto:
    """A graph in ONNX's text form, whose weights are in the typed fields that older converters use."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> g ({inputs}) => (float[?, ?] y) {{ {body} }}')
    for name, shape in SHAPES.items():
        model.graph.initializer.append(onnx.helper.make_tensor(name, onnx.TensorProto.FLOAT, shape, RANDOM.normal(size=shape).ravel()))
    return model


def number(name: str, value: float) -> str:
    return f"{name} = Constant<value = float {{{value}}}>() "


def other_converters(c: Corpus) -> None:
    dense = "t = MatMul(x, A) z = Add(t, a) "
    loading = {
        "keras_flatten": (13, "s = Shape(x) i = Constant<value = int64[1] {0}>() j = Constant<value = int64[1] {1}>() s32 = Cast<to = 6>(s) n = Slice(s32, i, j, i) "
                          "k = Constant<value = int32[1] {-1}>() n2 = Concat<axis = 0>(n, k) n64 = Cast<to = 7>(n2) f = Reshape(x, n64) e = Sub(f, m) "
                          "t = MatMul(e, A) z = Add(t, a) r = Relu(z) u = Mul(r, row) h = Add(u, a) " + TAIL, "float[N, 2, 2] x"),
        "keras_gelu": (13, dense + number("half", 0.5) + number("root", 0.70710678) + number("one", 1.0)
                       + "l = Mul(half, z) d = Mul(z, root) e = Erf(d) g = Add(one, e) h = Mul(l, g) " + TAIL, "float[N, 4] x"),
        "relu_then_clip": (9, dense + "r = Relu(z) h = Clip<max = 1.5>(r) " + TAIL, "float[N, 4] x"),
        "max_min": (13, dense + number("zero", 0.0) + number("six", 6.0) + "r = Max(z, zero) h = Min(six, r) " + TAIL, "float[N, M] x"),
        "leaky_by_max": (13, dense + number("k", 0.25) + "r = Mul(z, k) h = Max(r, z) " + TAIL, "float[N, 4] x"),
        "gemm_settings": (11, "g = Gemm<transA = 1, transB = 1, alpha = 0.5, beta = 2.0>(A, x, col) r = Elu(g) "
                          "p = Gemm<transA = 1>(r, B) q = Sigmoid(p) y = Gemm<beta = 0.0>(q, C, c)", "float[N, 4] x"),
        "tensordot": (13, "s = Shape(x) i = Constant<value_ints = [0, 1]>() n = Gather(s, i) r = ReduceProd(n) k = Constant<value_ints = [4]>() "
                      "to = Concat<axis = 0>(r, k) f = Reshape(x, to) z = Gemm(f, A, a) h = Celu<alpha = 0.5>(z) " + TAIL, "float[N, 1, 4] x"),
        "rank_test": (13, dense + "s = Shape(z) i = Constant<value_int = 1>() n = Gather(s, i) k = Size(a) e = Equal(n, k) "
                      "h = If(e) <then_branch = yes () => (float[?, ?] u) { u = Relu(z) }, else_branch = no () => (float[?, ?] v) { v = Tanh(z) }> "
                      + TAIL, "float[N, 4] x"),
        "made_constants": (13, "t = MatMul(x, A) n = Shape(a) k = ConstantOfShape<value = float[1] {0.5}>(n) to = Shape(row) e = Expand(a, to) "
                           "half = Cast<to = 10>(e) r = Cast<to = 1>(half) z = Sum(t, k, r) h = Relu(z) " + TAIL, "float[N, 4] x"),
        "swish": (24, dense + "h = Swish<alpha = 1.5>(z) " + TAIL, "float[N, 4] x"),
        "bytes": (13, "f = Cast<to = 1>(x) " + number("k", 255.0) + "d = Div(f, k) z = Gemm(d, A, a) h = Relu(z) " + TAIL, "uint8[N, 4] x"),
    }
    for name, (opset, body, inputs) in loading.items():
        model, path = spelt(body, opset, inputs), c.folder / f"{name}.onnx"
        onnx.save(model, path)
        rows = (ROWS[:4] * 60 + 128).astype(np.uint8) if name == "bytes" else ROWS[:4]
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.optimized_model_filepath = 3, str(c.folder / f"{name}_runtime.onnx")
        outputs = onnxruntime.InferenceSession(path, options).run(None, {"x": rows.reshape({"float[N, 2, 2] x": (4, 2, 2), "float[N, 1, 4] x": (4, 1, 4)}.get(inputs, (4, 4)))})[0]
        for file in (path.name, f"{name}_runtime.onnx"):
            c.add(file, rows.tolist(), outputs.tolist(), tolerance=2e-5)

    old = spelt("t = MatMul(x, A) z = Add<broadcast = 1, axis = 1>(t, a) r = Relu(z) h = Dropout<is_test = 1>(r) p = Gemm<broadcast = 1>(h, B, b) y = Softmax(p)", 6, "float[1, 4] x")
    w = {t.name: numpy_helper.to_array(t).astype(np.float64) for t in old.graph.initializer}
    onnx.save(old, c.folder / "opset6.onnx")
    c.add("opset6.onnx", ROWS[:4].tolist(), (np.maximum(ROWS[:4] @ w["A"] + w["a"], 0) @ w["B"] + w["b"]).tolist(), widths=[4, 6, 5], head="softmax")

    refused = {
        "unknown_attribute": (dense + "h = Relu<leak = 0.1>(z) " + TAIL, "float[N, 4] x", "leak"),
        "batch_test": (dense + "s = Shape(z) i = Constant<value_int = 0>() n = Gather(s, i) e = Equal(n, i) h = If(e) <then_branch = yes () => "
                       "(float[?, ?] u) { u = Relu(z) }, else_branch = no () => (float[?, ?] v) { v = Tanh(z) }> " + TAIL, "float[N, 4] x", "depends on the input"),
        "integers": ("k = Constant<value = uint8 {128}>() d = Sub(x, k) f = Cast<to = 1>(d) z = Gemm(f, A, a) h = Relu(z) " + TAIL, "uint8[N, 4] x", "integers"),
        "cycle": ("h = Relu(y) " + TAIL, "float[N, 4] x", "itself"),
        "zero_deviation": (number("k", 0.0) + "d = Div(x, k) z = Gemm(d, A, a) h = Relu(z) " + TAIL, "float[N, 4] x", "divides by 0"),
    }
    for name, (body, inputs, mention) in refused.items():
        c.refuse(f"{name}.onnx", lambda p: onnx.save(spelt(body, 13, inputs), p), mention)


def operators(c: Corpus) -> None:
    """Graphs that are no chains. Each case has an opset, a body, the inputs' declarations and shapes, the widths and other fields."""
    def ints(name: str, *values: int) -> str:
        return f"{name} = Constant<value = int64[{len(values)}] {{{', '.join(map(str, values))}}}>() "

    dense, kernel = "z = Gemm(f, A, a) h = Relu(z) " + TAIL, ints("to", 6, 1, 2, 2) + "K = Reshape(A, to) "
    pooled = "r = Relu(z) g = GlobalAveragePool(r) h = Flatten(g) " + TAIL
    cases: dict[str, tuple[int, str, str, dict[str, list[int]], list[int], dict[str, Any]]] = {
        "two_inputs": (13, "f = Sub(w, x) " + dense, "float[N, 4] x, float[N] unused, float[N, 4] w", {"x": [4], "w": [4]}, [8, 6, 5, 3], {}),
        "channels_last": (13, "t = Transpose<perm = [0, 2, 1]>(x) f = Flatten(t) " + dense, "float[N, 2, 2] x", {"x": [2, 2]}, [4, 6, 5, 3], {}),
        "split_rows": (13, ints("k", -1, 4) + "f = Reshape(x, k) " + dense, "float[N, 8] x", {"x": [8]}, [8, 12, 10, 6], {}),
        "one_row": (11, "f = Flatten<axis = 0>(x) " + dense, "float[N, 2, 2] x", {"x": [2, 2]}, [4, 6, 5, 3], {"assumes": ["one row"]}),
        "dense_as_conv": (8, kernel + "z = Conv(x, K, a) " + pooled, "float[1, 1, 2, 2] x", {"x": [1, 2, 2]}, [4, 6, 5, 3], {}),
        "open_sizes": (11, kernel + 'z = Conv<auto_pad = "SAME_LOWER">(x, K, a) ' + pooled, "float[N, 1, H, W] x", {"x": [1, 3, 2]},
                       [6, 36, 5, 3], {"inputShape": [1, 3, 2]}),
        "wrapped": (19, kernel + ints("pads", 1, 0, 2, 1) + ints("axes", -2, 3) + 'w = Pad<mode = "wrap">(x, pads, "", axes) z = Conv(w, K) ' + pooled,
                    "float[N, 1, 2, 2] x", {"x": [1, 2, 2]}, [4, 48, 5, 3], {}),
        "tiled": (18, ints("times", 1, 2) + "u, v, w = Split<axis = 1, num_outputs = 3>(x) e = Mean(u, v) f = Tile(e, times) " + dense,
                  "float[N, 5] x", {"x": [5]}, [5, 6, 5, 3], {}),
        "ones_like": (13, "s = Shape(x) k = ConstantOfShape<value = float[1] {0.5}>(s) l = Add(k, k) j = Mul(l, m) f = Sub(x, j) " + dense,
                      "float[N, 4] x", {"x": [4]}, [4, 6, 5, 3], {}),
        "two_outputs": (13, "f = Identity(x) " + dense, "float[N, 4] x", {"x": [4]}, [4, 6, 5, 5, 8], {"select": "p,y"}),
    }
    for name, (opset, body, inputs, shapes, widths, fields) in cases.items():
        model, path, wanted = spelt(body, opset, inputs), c.folder / f"{name}.onnx", fields.get("select", "y").split(",")
        for other in wanted[:-1] + ["unused"] * ("unused" in inputs):
            model.graph.output.append(onnx.helper.make_tensor_value_info(other, onnx.TensorProto.FLOAT, None))
        onnx.save(model, path)
        session, rows, outputs = onnxruntime.InferenceSession(path), [], []
        for _ in range(4):
            given = {key: RANDOM.normal(size=[1, *shape]).astype(np.float32) for key, shape in shapes.items()}
            rows.append(np.concatenate(list(given.values()), None).tolist())
            unused = {"unused": np.zeros(1, np.float32)} if "unused" in inputs else {}
            outputs.append(np.concatenate(session.run(wanted, given | unused), None).tolist())
        c.add(path.name, rows, outputs, widths=widths, tolerance=2e-5, **fields)
    c.entries.append({"file": "open_sizes.onnx", "expect": "refuse", "mention": ["--input-shape"]})
    c.entries.append({"file": "two_outputs.onnx", "expect": "refuse", "mention": ["--select"]})


def nnet(c: Corpus) -> None:
    w = {name: RANDOM.normal(size=shape).round(3) for name, shape in SHAPES.items()}
    means, ranges = np.array([1, 0, -1, 2, 7.5]), np.array([2, 4, 0.5, 8, 3])
    table = [[3, 4, 3, 6], [4, 6, 5, 3], [0], [-2] * 4, [2] * 4, means, ranges]
    values = (ROWS[:4] - means[:4]) / ranges[:4]
    for name in "ABC":
        table += [*w[name].T, *w[name.lower()][:, None]]
        values = (values if name == "A" else np.maximum(values, 0)) @ w[name] + w[name.lower()]
    lines = [",".join(map(str, row)) for row in table]
    texts = {"mac.nnet": "\r".join(lines), "plain.nnet": "// a network\n" + ",\n".join(lines) + ",\n", "windows.nnet": "\ufeff" + "\r\n\r\n".join(lines).replace(",", ", ")}
    for name, text in texts.items():
        (c.folder / name).write_bytes(text.encode())
        c.add(name, ROWS[:4].tolist(), (values * ranges[4] + means[4]).tolist(), assumes=["input box"])
    (c.folder / "no_ranges.nnet").write_text("\n".join([*lines[:3], "0,0,0,0", "0,0,0,0", *lines[5:]]))
    c.add("no_ranges.nnet", ROWS[:4].tolist(), (values * ranges[4] + means[4]).tolist(), assumes=["placeholder"])
    c.refuse("short.nnet", lambda p: p.write_text("\n".join(lines[:-1])), "biases of layer 3")
    c.refuse("long.nnet", lambda p: p.write_text("\n".join([*lines, "1"])), "after the last layer")


def make(c: Corpus) -> None:
    for part in (scikit_learn, other_converters, nnet, operators):
        part(c)
