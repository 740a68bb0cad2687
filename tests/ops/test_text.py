import pytest

import shapeinfer
from tests.ops.side_by_side import agree
from tests.oracle import model, shape

SIZES = [{"n": 1, "m": 1}, {"n": 9, "m": 4}]


def test_concat_and_match():
    proto = model("""g (string[n,1] a, string[m] b) => (bool[] y) {
        both = StringConcat(a, b)
        y = RegexFullMatch<pattern = "[ab]+">(both)
    }""")
    assert shape(agree(proto, *SIZES), "y") == ["n", "m"]


@pytest.mark.parametrize("dims", ["n", "1,n"])
@pytest.mark.parametrize(
    "attributes",
    [
        'case_change_action = "UPPER"',
        'stopwords = ["the", "a"]',
        'stopwords = ["the", "b"], is_case_sensitive = 1, case_change_action = "LOWER"',
    ],
)
def test_normalizer(attributes, dims):
    node = f'y = StringNormalizer<locale = "C", {attributes}>(x)'
    result = agree(model(f"g (string[{dims}] x) => (string[] y) {{ {node} }}"), {"n": 1}, {"n": 12})
    assert (shape(result, "y")[-1] == "n") == ("stopwords" not in attributes)


def test_normalizer_takes_one_row():
    text = 'g (string[n,2] x) => (string[] y) { y = StringNormalizer<locale = "C">(x) }'
    assert shape(shapeinfer.infer_shapes(model(text)), "x") == [1, 2]


@pytest.mark.parametrize("attributes", ['delimiter = ""', 'delimiter = ","', "maxsplit = 1"])
def test_split(attributes):
    text = f"g (string[n,m] x) => (string[] y) {{ y, counts = StringSplit<{attributes}>(x) }}"
    assert shape(agree(model(text), *SIZES), "y")[:2] == ["n", "m"]


@pytest.mark.parametrize("dims", ["n", "m,n"])
def test_ngrams(dims):
    proto = model(f"""g (int64[{dims}] x) => (float[] y) {{
        y = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 2,
            max_skip_count = 1, ngram_counts = [0, 2], ngram_indexes = [4, 0, 1],
            pool_int64s = [2, 8, 4, 8]>(x)
    }}""")
    assert shape(agree(proto, *SIZES), "y")[-1] == 5
