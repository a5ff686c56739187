"""Drop the attributes, operands and results that an op's schema lets it do without."""

from collections.abc import Iterator, Sequence

from onnx import ModelProto, NodeProto, defs

from reducer.contracts import Case, Constraint, Pass, Session

from .. import protos
from ..inference import retyped
from ..model import Model

Part = tuple[str, str, str]  # This is a node, one of its fields, and a name in that field.

_SINGLE = defs.OpSchema.FormalParameterOption.Single
_OPTIONAL = defs.OpSchema.FormalParameterOption.Optional


def _schema(node: NodeProto, model: ModelProto) -> defs.OpSchema | None:
    domains = protos.DEFAULT_DOMAIN if node.domain in protos.DEFAULT_DOMAIN else (node.domain,)
    version = next((each.version for each in model.opset_import if each.domain in domains), 0)
    try:
        return defs.get_schema(node.op_type, version, domains[0])
    except defs.SchemaError:  # Only a run can tell what a vendor's op needs.
        return None


def optional_parts(model: Model) -> Iterator[Part]:
    for node in protos.all_nodes(model.proto.graph.node):
        key, schema = protos.key(node), _schema(node, model.proto)
        if protos.bodies(node) or node.op_type == "Constant":
            continue
        required = {name for name, each in schema.attributes.items() if each.required} if schema else set()
        yield from ((key, "attribute", each.name) for each in node.attribute if each.name not in required)
        if schema:
            for at, name in enumerate(node.input if schema.inputs else ()):
                option = schema.inputs[min(at, len(schema.inputs) - 1)].option
                if name and (option == _OPTIONAL or (option != _SINGLE and len(node.input) > schema.min_input)):
                    yield key, "input", name
            for name, formal in list(zip(node.output, schema.outputs, strict=False))[1:]:
                if name and formal.option == _OPTIONAL and name not in model.used:
                    yield key, "output", name


def without(model: Model, parts: Sequence[Part]) -> ModelProto:
    draft, gone = model.draft(), set(parts)
    for node in protos.all_nodes(draft.graph.node):
        key, schema = protos.key(node), _schema(node, draft)
        protos.retain(node.attribute, lambda each: (key, "attribute", each.name) not in gone)  # noqa: B023
        for field, names in (("input", node.input), ("output", node.output)):
            formals = getattr(schema, f"{field}s", ())
            for at in reversed(range(len(names))):
                if (key, field, names[at]) not in gone:
                    continue
                option = formals[min(at, len(formals) - 1)].option
                if option == _OPTIONAL:
                    names[at] = ""  # Later operands keep their places.
                elif option != _SINGLE and len(names) > len(formals):
                    del names[at]
            while names and not names[-1]:
                del names[-1]
    protos.sweep(draft, model.used)
    return draft


def list_parts(case: Case[Model], session: Session) -> list[Part]:
    return list(dict.fromkeys(optional_parts(case.program)))


def drop(case: Case[Model], parts: Sequence[Part], session: Session) -> Case[Model] | None:
    return retyped(case, without(case.program, parts), session)


ATTRIBUTES = Pass("attributes", list_parts, drop, changes=Constraint.MEANING)
