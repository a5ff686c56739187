import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reducer.oracles.mlir import pass_pipeline
from reducer.strategies.mlir import from_log
from reducer.strategies.mlir.parser import Unparsable, parse
from reducer.strategies.mlir.stages import COARSE, FINE
from support.mlir_programs import candidates, generate, refused, through

from reducer.contracts import ReducerError

STRUCTURE = (*COARSE, *FINE)
FORMS = [
    (),
    ("--mlir-print-op-generic",),
    ("--mlir-print-debuginfo",),
    ("--mlir-print-op-generic", "--mlir-print-debuginfo"),
]


@pytest.mark.parametrize("release", [19, 22])
@pytest.mark.parametrize("flags", FORMS, ids=" ".join)
def test_parse_then_print_changes_nothing(tool, samples, release, flags):
    opt = tool(f"mlir-opt-{release}")
    for source in [(samples / "mlir/mixed.mlir").read_text(), *map(generate, range(3))]:
        given_text = through(opt, source, *flags)
        printed = parse(given_text).text
        assert through(opt, printed) == through(opt, source)
        assert parse(printed).text == printed


def test_a_hand_written_file_parses_into_the_same_ops(tool, samples):
    opt, source = tool("mlir-opt-19"), (samples / "mlir/mixed.mlir").read_text()
    assert through(opt, parse(source).text) == through(opt, source)
    assert parse(source).units == parse(through(opt, source)).units


@pytest.mark.parametrize(("flags", "least"), [(FORMS[1], 0.95), (FORMS[0], 0.85)], ids=["generic", "custom"])
def test_the_verifier_accepts_what_edits_make(tool, samples, flags, least):
    """The custom form is the fallback, where a value's type has to be guessed."""
    opt, rng = tool("mlir-opt-19"), random.Random(0)
    sources = [(samples / "mlir/mixed.mlir").read_text(), *map(generate, range(12))]
    made = []
    for module in (parse(through(opt, source, *flags)) for source in sources):
        made += candidates(module, STRUCTURE, rng)
    bad = refused(opt, [each.text for _, each in made])
    share = 1 - len(bad) / len(made)
    print(
        f"{share:.1%} of {len(made)} valid; refused:",
        Counter(made[at][0] for at in bad),
        *list(bad.values())[:40],
        sep="\n",
    )
    assert share >= least


def test_every_edit_makes_the_module_smaller(tool):
    opt, rng = tool("mlir-opt-19"), random.Random(1)
    modules = [parse(through(opt, generate(seed), "--mlir-print-op-generic")) for seed in range(12)]
    made = [(name, each.size < module.size) for module in modules for name, each in candidates(module, STRUCTURE, rng)]
    assert len(made) > 300 and not {name for name, smaller in made if not smaller}


@settings(max_examples=300)
@given(
    st.integers(0, 20),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.text('{}()"%^:=\n', max_size=3)), max_size=4),
)
def test_damaged_text_parses_or_is_refused_cleanly(seed, cuts):
    text = generate(seed)
    for where, length, insert in cuts:
        at = int(where * len(text))
        text = text[:at] + insert + text[at + length :]
    from_log.extract(text)
    try:
        module = parse(text)
    except (Unparsable, ReducerError):
        return
    assert module.units > 0 and module.text


@given(st.sets(st.integers(0, 5)))
def test_any_subset_of_a_nested_pipeline_is_that_subset(kept):
    words = [
        "opt",
        "{}",
        "--pass-pipeline",
        "builtin.module(a{x=1, y={p,q(r)}}, func.func(b,c), d, gpu.module(gpu.func(e), f))",
        "-o",
        "x",
    ]
    names = ["a{x=1, y={p,q(r)}}", *"bcdef"]
    assert pass_pipeline.passes(words) == names
    assert pass_pipeline.passes(pass_pipeline.keeping(words, kept)) == [names[at] for at in sorted(kept)]


@pytest.mark.parametrize(
    ("body", "operands"),
    [
        ('// {-#\ncf.assert %c, "100%d {-# ^a: %b"', [("%c",), ()]),
        ('cf.br ^next\n^next: cf.assert %c, "a"', [(), ("%c",), ()]),
        ("cf.br ^next(%c : i1)\n^next(%d: i1): %e = arith.andi %d, %c : i1", [("%c",), ("%d", "%c"), ()]),
    ],
)
def test_strings_comments_and_labels_as_people_write_them(tool, body, operands):
    source = f"func.func @f(%c: i1) {{\n{body}\nreturn\n}}\n"
    module, opt = parse(source), tool("mlir-opt-19")
    assert [op.operands for op in module.root.children()[0].children()] == operands
    assert through(opt, module.text) == through(opt, source)


@pytest.mark.parametrize(
    "op",
    [
        "%0:2 = util.assume.int\n%m<umin = 16>,\n%n[<umax = 4>, <udiv = 2>]\n: index, index",
        "%0 = flow.dispatch.tensor.load\n%m, offsets = [%n]\n: !t -> index",
        "%0 = my.loop\n%m = %n to 4 : index",
    ],
)
def test_operands_on_the_following_lines(op):
    first, last = parse(f"func.func @f(%m: index, %n: index) {{\n{op}\nreturn\n}}").root.children()[0].children()
    assert (first.operands, last.name) == (("%m", "%n"), "return")
