"""What every edit must do, on generated models, judged by ONNX's own checker."""

from collections import Counter
from types import SimpleNamespace

import onnx
import pytest
from reducer.strategies.onnx import infer_types
from reducer.strategies.onnx.model import Model
from reducer.strategies.onnx.passes import attributes, nested, tidy
from reducer.strategies.onnx.passes.dimensions import DIMENSIONS
from reducer.strategies.onnx.passes.names import shortened
from reducer.strategies.onnx.plan import PASSES
from reducer.strategies.onnx.reading import read_model
from reducer.strategies.onnx.variants import variants
from support.onnx_models import generated, op_types, parse

from reducer.contracts import Case, Command, Pace, Run, Signature


@pytest.fixture
def session(tmp_path, monkeypatch):
    """Runs the script for shape inference in this process: these models do not crash it."""
    monkeypatch.chdir(tmp_path)

    def run(job):
        (tmp_path / "repro.onnx").write_bytes(job.files["repro.onnx"])
        return Run(infer_types.main(), "", 0, {"types": (tmp_path / "types").read_bytes()})

    return SimpleNamespace(
        oracle=SimpleNamespace(run=run), signature=Signature("signal", "", ""), output="", careful=False
    )


def case_of(seed, folder):
    onnx.save(generated(seed), folder / "model.onnx")
    return Case(read_model(folder / "model.onnx", None), Command(()))


def is_valid(model):
    try:
        onnx.checker.check_model(model.proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def test_edits_give_smaller_valid_models(session, tmp_path):
    made, valid = Counter(), Counter()
    for seed in range(25):
        case = case_of(seed, tmp_path)
        before = case.program.data
        assert is_valid(case.program)
        for step in PASSES:
            edits = list(step.edits(case, session))
            subsets = [[edit] for edit in edits[:8]] + ([edits[::2]] if edits and step.pace is Pace.HALVE else [])
            for candidate in filter(None, (step.apply(case, subset, session) for subset in subsets)):
                assert candidate.size < case.size, (seed, step.name)
                assert candidate.program.proto.ir_version == 8
                assert candidate.program.proto.opset_import == case.program.proto.opset_import
                made[step.name] += 1
                valid[step.name] += is_valid(candidate.program)
        assert case.program.proto.SerializeToString(deterministic=True) == before
    print(f"the checker accepts {valid.total()} of {made.total()} candidates; refused: {dict(made - valid)}")
    assert {"nodes", "lift bodies", "nodes in bodies", "bypass", "dimensions", "attributes", "zeros"} <= set(made)
    assert valid.total() >= 0.95 * made.total()


def test_under_weak_evidence_no_static_output_becomes_dynamic(session, tmp_path):
    text = "g (float[1,3,5] x, int64[1] axes) => (float[3,5] y) { y = Squeeze(x, axes) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}'), tmp_path / "model.onnx")
    case = Case(read_model(tmp_path / "model.onnx", None), Command(()))
    smallest = DIMENSIONS.edits(case, session)[:1]
    assert DIMENSIONS.apply(case, smallest, session)
    session.careful = True
    assert not DIMENSIONS.apply(case, smallest, session)


def test_short_names_keep_the_model_and_nothing_of_its_names(tmp_path):
    for seed in range(15):
        model = case_of(seed, tmp_path).program
        short = shortened(model, ports=True)
        assert is_valid(short)
        assert op_types(short.proto) == op_types(model.proto)
        assert not any(word in short.data for word in (b"value", b"weight", b"node", b"carried"))


def test_variants_change_a_type_a_dimension_or_an_attribute(tmp_path):
    changes = {variant.change for seed in range(10) for variant in variants(case_of(seed, tmp_path))}
    assert {"float32 -> float64", "every dimension 6 -> 12", "LeakyRelu without its attribute alpha"} <= changes


@pytest.mark.parametrize("kind", ["string[2]", "float[0]"])
def test_a_bodys_result_becomes_a_constant_of_its_own_type(session, kind):
    branches = (f"{way}_branch = {way} () => ({kind} {way}_y) {{ {way}_y = Identity(x) }}" for way in ("then", "else"))
    model = Model(parse(f"g (bool c, {kind} x) => ({kind} y) {{ y = If <{', '.join(branches)}> (c) }}"), {}, {})
    assert is_valid(nested.remove(Case(model, Command(())), ["then_y"], session).program)


def test_the_default_domain_under_its_long_name():
    proto = parse("g (float[1] x) => (int64[1] y) { y = Cast <to = 7> (x) }")
    proto.opset_import[0].domain = "ai.onnx"
    assert not list(attributes.optional_parts(Model(proto, {}, {})))


def test_an_overload_that_nothing_calls_is_unused():
    proto = parse("g (float[1] x) => (float[1] y) { y = local.f(x) }")
    proto.functions.extend(onnx.FunctionProto(domain="local", name="f", overload=name) for name in ("", "other"))
    assert [each.overload for each in tidy.tidied(Model(proto, {}, {}), ["functions"]).proto.functions] == [""]
