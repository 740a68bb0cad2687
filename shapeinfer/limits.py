"""Every limit and budget. docs/limits.md says what happens past each."""

NODES = 5_000_000  # counting each function call and each pass over a loop body
SUBGRAPH_PASSES = 20_000  # over branches that may not run, and over loop bodies
NESTED_PASSES = 400  # over the bodies of loops inside one subgraph of the main graph
NESTING = 32  # subgraphs and function calls
RANK = 64
FORMULA_TEXT = 20_000  # characters that the parser reads
FORMULA_SIZE = 300  # operators and operands in one dim; a larger one gets a name
COMPARED_SYMBOLS = 6  # in a dim that is a `min` or `max`; a wider one gets a name too
ELEMENT_SIZE = 1_000  # operators and operands in an element of a small tensor
PRODUCT_TERMS = 2_048  # terms that one multiplication may expand into
INTEGER_BITS = 512
CONSTANT_ELEMENTS = 1_024  # integer tensors whose values are followed
SYMBOLIC_ELEMENTS = 64  # the same, where some element is a formula or unknown
OTHER_ELEMENTS = 16  # floats and narrow integers: scales and bounds, but no weights
TABLE_ELEMENTS = 1 << 16  # integer constants that are read or computed where they are indices
PROBE_NODES = 400  # nodes through which the range of one tensor of indices is followed
PROBE_DEPTH = 48  # the same in one chain
SEQUENCE_ITEMS = 1_024  # sequences whose items are followed one by one
PERIODIC_TABLE = 1 << 16  # sizes enumerated to decide a condition on one symbol
LOOKAHEAD_NODES = 2_000  # nodes through which a branch of an If is tried
LOOKAHEAD_TOTAL = 20_000  # the same for one inference
GLANCE_NODES = 32  # nodes through which a branch is tried first, and past that total
Z3_QUERY = 200_000  # rlimit of one query
Z3_TOTAL = 10_000_000  # rlimit of one inference
Z3_IN_VAIN = 1_000_000  # rlimit since the last proof; then no long premise serves to shorten
LONG_PREMISE = 24  # operators and operands
