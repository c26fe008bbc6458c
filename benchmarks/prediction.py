"""Prediction speed, on the same weights."""

from functools import partial

import numpy as np
from sklearn.neural_network import MLPClassifier

import deltaprop as dp
from benchmarks import timing

CASES = [((16, 70, 50, 26), 1), ((16, 70, 50, 26), 50_000), ((784, 300, 10), 50_000)]


def onnx_runtime(mlp):
    try:
        import onnxruntime
        from onnx import TensorProto, helper, numpy_helper
    except ImportError:
        return None
    nodes, constants = [], []
    for layer, (weights, biases) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
        constants += [
            numpy_helper.from_array(weights, f"w{layer}"),
            numpy_helper.from_array(biases, f"b{layer}"),
        ]
        nodes.append(
            helper.make_node("Gemm", [f"y{layer}", f"w{layer}", f"b{layer}"], [f"x{layer}"])
        )
        activation = "Relu" if layer + 1 < len(mlp.coefs_) else "Softmax"
        nodes.append(helper.make_node(activation, [f"x{layer}"], [f"y{layer + 1}"]))
    ends = [
        [helper.make_tensor_value_info(f"y{end}", TensorProto.FLOAT, [None, None])]
        for end in (0, len(mlp.coefs_))
    ]
    graph = helper.make_graph(nodes, "mlp", *ends, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda X: session.run(None, {"y0": X})[0]


def run(options):
    rows = []
    for sizes, count in CASES:
        X = np.random.default_rng(0).standard_normal((max(count, 100), sizes[0]), np.float32)
        mlp = MLPClassifier(sizes[1:-1], max_iter=1).fit(X[:100], np.arange(100) % sizes[-1])
        net = dp.Network(sizes, "relu", "softmax")
        net.weights, net.biases, X = mlp.coefs_, mlp.intercepts_, X[:count]
        predictors = {
            "deltaprop": net.predict,
            "scikit-learn": mlp.predict_proba,
            "ONNX Runtime": onnx_runtime(mlp),
        }
        if any(dp.Network(CASES[-1][0]).bfloat16_layers(128)):  # on this CPU
            predictors["bfloat16"] = partial(net.predict, precision="bfloat16")
        entries = {}
        for name, predict in predictors.items():
            if predict:
                tolerance = 1e-2 if name == "bfloat16" else 1e-5
                np.testing.assert_allclose(predict(X), mlp.predict_proba(X), atol=tolerance)
                many, calls = timing.repeated(
                    lambda predict=predict, X=X: predict(X), 5000 if count == 1 else 5
                )
                entries[name] = many, calls * count
        with timing.compiling_at_once():
            times = timing.race(entries, options.rounds)
        peer = min(times[name] for name in ("scikit-learn", "ONNX Runtime") if name in times)
        leads = [
            f"**{peer.median / times[name].median:.2f}x**"
            for name in ("deltaprop", "bfloat16")
            if name in times
        ]
        cells = [times.get(name, "skipped") for name in predictors]
        rows.append(["-".join(map(str, sizes)), f"{count:,}", *cells, *leads])
    return timing.table(
        ["Network", "Rows", *predictors, *["Lead", "In bfloat16"][: len(leads)]], rows
    )
