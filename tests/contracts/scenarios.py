"""Seeded runs through the public API alone, so that any release can perform them.

The models use whole numbers and powers of two. Their arithmetic is then exact, and the same on every processor.
"""

import numpy as np
import pandas as pd

import evenhand

LINKS = {"sex": {"links": {"title": {"Female": "Ms", "Male": "Mr"}}}}
LOANS = {"protected": ["sex", "race"], "target": "outcome", "id": "application"}
CODED = {"protected": ["sex"], "target": "outcome"}
SMALL = {"samples": 2000, "budget": 2000}


def loans(count=400, seed=0):
    """Made-up applications. `title` restates sex."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "application": [f"A{number:04}" for number in range(count)],
            "age": rng.integers(20, 60, count),
            "sex": rng.choice(["Female", "Male"], count),
            "race": rng.choice(["A", "B", "C"], count),
            "income": rng.integers(10, 90, count),
            "debts": rng.integers(0, 10, count),
            "job": rng.choice(["clerk", "driver", "nurse", "owner"], count),
        }
    )
    frame["title"] = frame.sex.map({"Female": "Ms", "Male": "Mr"})
    repaid = points(frame) + rng.integers(-10, 11, count) > 64
    return frame.assign(outcome=np.where(repaid, "approved", "refused"))


def points(frame):
    merit = 30 + frame.income - 3 * frame.debts + frame.age // 8 + 6 * (frame.job == "owner")
    favour = 12 * ((frame.sex == "Male") & (frame.debts > 4)) + 2 * (frame.title == "Mr") - 4 * (frame.race == "B")
    return merit + favour


def decide(frame):
    return np.where(points(frame) > 64, "approved", "refused")


def score(frame):
    return points(frame).to_numpy() / 256


def coded_loans():
    """The same applications in numbers, for a network."""
    frame = loans()
    coded = frame[["age", "income", "debts"]].assign(sex=frame.sex == "Male", outcome=frame.outcome == "approved")
    return coded.astype(int)


def network():
    """A ReLU network with two hidden layers, as the bytes of an ONNX file."""
    from onnx import TensorProto, helper, numpy_helper

    rng = np.random.default_rng(0)
    first = rng.integers(-2, 3, (4, 6)) / 32
    first[:, 0] = [1 / 64, 1 / 16, -3 / 16, 1 / 2]
    second = rng.integers(-2, 3, (6, 4)) / 8
    second[0, 0] = 1
    layers = [(first, np.ones(6)), (second, np.zeros(4)), (np.array([[1], [0.25], [-0.25], [0.125]]), [-3.75])]
    nodes = []
    constants = []
    previous = "x"
    for number, (weights, bias) in enumerate(layers):
        constants.append(numpy_helper.from_array(np.float32(weights), f"w{number}"))
        constants.append(numpy_helper.from_array(np.float32(bias), f"b{number}"))
        nodes.append(helper.make_node("Gemm", [previous, f"w{number}", f"b{number}"], [f"z{number}"]))
        previous = f"a{number}"
        nodes.append(helper.make_node("Sigmoid" if number == 2 else "Relu", [f"z{number}"], [previous]))
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 4])]
    outputs = [helper.make_tensor_value_info(previous, TensorProto.FLOAT, [None, 1])]
    graph = helper.make_graph(nodes, "loans", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def tree():
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder
    from sklearn.tree import DecisionTreeClassifier

    frame = loans(3000, seed=1).drop(columns="application")
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((encoder, ["sex", "race", "job", "title"]), remainder="passthrough")
    pipeline = make_pipeline(columns, DecisionTreeClassifier(max_depth=6, random_state=0))
    return pipeline.fit(frame.drop(columns="outcome"), frame.outcome)


def audit_labels(model=decide, data=None, **options):
    data = loans() if data is None else data
    return evenhand.audit(model, data, **LOANS, **SMALL, favourable="approved", twins=LINKS, max_rate=0.01, **options)


def audit_scores():
    twins = LINKS | {"age": {"within": 5}}
    return evenhand.audit(score, loans(), protected=["sex", "age"], threshold=0.25, twins=twins, seed=3, **SMALL)


def audit_tree():
    return evenhand.audit(tree(), loans(2000), **LOANS, **SMALL, favourable="approved", max_flips=0)


def audit_redacted():
    return audit_labels(redact=True)


def search_with(strategy):
    return lambda: evenhand.search(network(), coded_loans(), **CODED, strategy=strategy, budget=1500)


def explain_row():
    return evenhand.explain(tree(), loans(), **LOANS, twins=LINKS, row="A0007")


def explain_neurons():
    return evenhand.explain(network(), coded_loans(), **CODED, neurons=True, budget=3000)


def repair_tree(model=None, data=None, **options):
    return evenhand.repair(
        tree() if model is None else model,
        loans() if data is None else data,
        **LOANS,
        favourable="approved",
        twins=LINKS,
        method=["twins", "blind", "average", "neurons"],
        samples=500,
        **options,
    )


# BREAM and NeuronFair are absent: their paths follow rounding that differs between processors.
STRATEGIES = ["frontier", "eidig", "adf", "dice", "aequitas", "themis", "sg", "expga", "tway", "random"]
SCENARIOS = {
    **{run.__name__: run for run in (audit_labels, audit_scores, audit_tree, audit_redacted)},
    **{run.__name__: run for run in (explain_row, explain_neurons, repair_tree)},
    **{f"search_{strategy}": search_with(strategy) for strategy in STRATEGIES},
}


def figures(result):
    """What a golden result pins: result.json but for times, hashes and wording, and a sample of each table."""
    summary = result.to_dict()
    for key in ("evenhand", "files", "sha256"):
        summary.pop(key, None)
    summary.get("search", {}).pop("seconds", None)
    summary["warnings"] = sorted({warning["code"] for warning in summary["warnings"]})
    for name, table in (("flips", result.flips), ("findings", result.findings)):
        sample = table.iloc[:: 1 + len(table) // 8].astype(object)
        summary[f"table of {name}"] = {"rows": len(table), **sample.where(sample.notna(), None).to_dict("list")}
    return summary
