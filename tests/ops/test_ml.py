"""The domain ai.onnx.ml."""

import numpy as np
import pytest

import shapeinfer
from tests.ops.side_by_side import agree, refuses_alike
from tests.oracle import model, shape

STUMP = """nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [1, 7, 0],
    nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.0, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],
    nodes_missing_value_tracks_true = [0, 0, 0]"""
LEAVES = "{0}_treeids = [0, 0], {0}_nodeids = [1, 2], {0}_ids = {1}, {0}_weights = [0.25, 0.75]"
SVM = 'kernel_type = "RBF", kernel_params = [0.5, 0.0, 3.0]'
SIX = "[0.5, -1.0, 2.0, 0.25, -0.5, 1.5]"
EIGHT = "[0.5, -1.0, 2.0, 0.25, -0.5, 1.5, 1.0, 1.0]"
TWELVE = "[0.5, -1.0, 2.0, 0.25, -0.5, 1.5, 1.0, 1.0, -2.0, 0.1, 0.2, -0.3]"

# Each takes two features.
PREDICTORS = [
    f"y = LinearRegressor<targets = 3, coefficients = {SIX}, intercepts = [1.0, 2.0, 3.0]>",
    f"""y, z = LinearClassifier<coefficients = {SIX}, intercepts = [0.0, 1.0, 0.5],
        classlabels_strings = ["a", "b", "c"], post_transform = "SOFTMAX">""",
    """y, z = LinearClassifier<coefficients = [1.0, -1.0], intercepts = [0.5],
        classlabels_ints = [3, 5]>""",
    f"""y = SVMRegressor<{SVM}, n_supports = 3, support_vectors = {SIX},
        coefficients = [1.0, -1.0, 0.5], rho = [0.1]>""",
    f"y = SVMRegressor<{SVM}, coefficients = [1.0, -1.0], rho = [0.1]>",
    f"""y, z = SVMClassifier<{SVM}, classlabels_ints = [0, 1, 2], coefficients = {SIX},
        rho = [0.1]>""",
    f"""y, z = SVMClassifier<{SVM}, classlabels_ints = [0, 1], vectors_per_class = [2, 1],
        support_vectors = {SIX}, coefficients = [1.0, 0.5, -1.5], rho = [0.1]>""",
    *(
        f"""y, z = SVMClassifier<{SVM}, classlabels_strings = ["a", "b", "c", "d"], rho = {SIX},
        vectors_per_class = [1, 1, 1, 1], support_vectors = {EIGHT},
        coefficients = {TWELVE}{more}>"""
        for more in ("", f", prob_a = {SIX}, prob_b = {SIX}")
    ),
    f"y = TreeEnsembleRegressor<{STUMP}, {LEAVES.format('target', [0, 2])}, n_targets = 3>",
    f"""y, z = TreeEnsembleClassifier<{STUMP}, {LEAVES.format("class", [0, 2])},
        classlabels_strings = ["a", "b", "c"]>""",
    f"""y, z = TreeEnsembleClassifier<{STUMP}, {LEAVES.format("class", [0, 0])},
        classlabels_int64s = [0, 1]>""",
]
TREE_ENSEMBLE = """y = TreeEnsemble<n_targets = 2, tree_roots = [0], nodes_featureids = [1],
    nodes_modes = uint8[1] {0}, nodes_splits = double[1] {0.0}, nodes_truenodeids = [0],
    nodes_falsenodeids = [1], nodes_trueleafs = [1], nodes_falseleafs = [1],
    leaf_targetids = [0, 1], leaf_weights = double[2] {1.0, 2.0}>"""


def ml_model(inputs, node, arguments="x", version=3):
    node = node.replace(" = ", " = ai.onnx.ml.", 1)
    return model(f"g ({inputs}) => (y) {{ {node}({arguments}) }}", ai_onnx_ml=version)


def shapes_agree(proto, *size_sets):
    """The values are onnx.reference's, and not ours to test."""
    return agree(proto, *size_sets, tolerance=1e9)


@pytest.mark.parametrize("node", PREDICTORS, ids=lambda n: n[:24])
def test_predictors(node):
    proto = ml_model("float[n,m] x", node)
    assert shape(shapes_agree(proto, {"n": 1, "m": 2}, {"n": 7, "m": 2}), "y")[0] == "n"
    assert shapeinfer.infer_shapes(proto, sizes={"m": 1}).conflicts


@pytest.mark.parametrize("node", [n for n in PREDICTORS if "Tree" not in n], ids=lambda n: n[:24])
def test_a_vector_is_one_sample(node):
    shapes_agree(ml_model("float[2] x", node))


@pytest.mark.parametrize("node", PREDICTORS, ids=lambda n: n[:24])
def test_feature_counts(node):
    # onnxruntime runs a linear model on too few features, with the wrong coefficients.
    refuses_alike(ml_model("float[3,m] x", node), m=[2, 3] if "Linear" in node else [1, 2, 3])


def test_tree_ensemble():
    proto = ml_model("double[n,m] x", TREE_ENSEMBLE, version=5)
    agree(proto, {"n": 5, "m": 4})
    refuses_alike(proto, n=[2], m=[1, 2, 3])


@pytest.mark.parametrize("dims", ["3", "n,3"])
@pytest.mark.parametrize(
    ("dtype", "node", "version"),
    [
        ("float", "y = Binarizer<threshold = 0.5>", 1),
        ("int64", "y = Scaler<offset = [1.0, 2.0, 3.0], scale = [2.0, 0.5, 1.0]>", 1),
        ("double", "y = Scaler<offset = [1.0], scale = [2.0]>", 1),
        ("int64", "y = Imputer<imputed_value_int64s = [-1, -2, -3], replaced_value_int64 = 8>", 1),
        ("int64", "y = Imputer<imputed_value_int64s = [-1], replaced_value_int64 = 8>", 1),
        *(("float", f'y = Normalizer<norm = "{norm}">', 1) for norm in ("MAX", "L1", "L2")),
        ("string", 'y = CategoryMapper<cats_strings = ["a", "The"], cats_int64s = [4, 8]>', 1),
        ("int64", 'y = CategoryMapper<cats_strings = ["a", "The"], cats_int64s = [4, 8]>', 1),
        ("string", 'y = LabelEncoder<classes_strings = ["b", "The"]>', 1),
        ("int64", 'y = LabelEncoder<classes_strings = ["a", "b"]>', 1),
        ("int64", "y = LabelEncoder<keys_int64s = [4, 8], values_floats = [0.5, 1.5]>", 2),
        (
            "string",
            """y = LabelEncoder<keys_strings = ["The"], values_tensor = int16[1] {3},
            default_tensor = int16[1] {9}>""",
            4,
        ),
        ("string", 'y = OneHotEncoder<cats_strings = ["a", "b"]>', 1),
        ("float", "y = OneHotEncoder<cats_int64s = [0, 1, -1]>", 1),
        ("float", 'y = ZipMap<classlabels_strings = ["a", "b", "c"]>', 1),
    ],
)
def test_features(dtype, node, version, dims):
    agree(ml_model(f"{dtype}[{dims}] x", node, version=version), {"n": 1}, {"n": 5})


@pytest.mark.parametrize(
    "node",
    [
        "y = Scaler<offset = [1.0, 2.0], scale = [2.0, 0.5]>",
        "y = ZipMap<classlabels_int64s = [0, 1]>",
    ],
)
def test_parameters_fix_the_feature_count(node):
    refuses_alike(ml_model("float[4,m] x", node), m=[1, 2, 3])


def test_zip_map_gives_a_map_for_each_sample():
    proto = ml_model("float[n,2] x", "y = ZipMap<classlabels_int64s = [0, 1]>")
    assert str(shapeinfer.infer_shapes(proto)["y"]) == "sequence of n map from int64 to float32[]"


@pytest.mark.parametrize("dims", ["9", "n,9", "2,n,9"])
def test_array_feature_extractor(dims):
    proto = ml_model(f"float[{dims}] x, int64[m,2] at", "y = ArrayFeatureExtractor", "x, at")
    agree(proto, {"n": 3, "m": 1}, {"n": 1, "m": 4})


def test_feature_vectorizer():
    node = "y = FeatureVectorizer<inputdimensions = [2, 3]>"
    proto = ml_model("int64[n,m] a, int64[n,3] b", node, "a, b")
    assert shape(agree(proto, {"n": 2, "m": 1}, {"n": 3, "m": 4}), "y") == ["n", 5]


@pytest.mark.parametrize(
    "node",
    [
        "y = DictVectorizer<int64_vocabulary = [3, 9, 1]>",
        'y = CastMap<cast_to = "TO_INT64">',
        'y = CastMap<map_form = "SPARSE", max_map = 5>',
    ],
)
def test_maps(node):
    scores = {3: np.float32(2.5), 1: np.float32(7)}
    agree(ml_model("map(int64, float) x", node), feeds={"x": scores})


def test_an_empty_map_gives_zeros():
    proto = ml_model("map(int64, float) x", 'y = CastMap<map_form = "SPARSE", max_map = 2>')
    assert shapeinfer.run(proto, {"x": {}})["y"].tolist() == [[0, 0]]
