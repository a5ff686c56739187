"""Replace names, which tell of the user's model, by short ones."""

from .. import protos
from ..model import Model


def shortened(model: Model, ports: bool) -> Model:
    """A script may feed inputs and fetch outputs by name, so those change only with `ports`."""
    draft = model.draft()
    graph, scopes = draft.graph, list(protos.graphs(draft.graph))
    inputs, outputs = [port.name for port in protos.fed(graph)], [port.name for port in graph.output]
    names = {} if ports else {name: name for name in (*inputs, *outputs)}
    roles = {
        "x": inputs,
        "y": outputs,
        "w": [name for scope in scopes for name in protos.stored(scope)],
        "t": [name for scope in scopes for name in protos.defined(scope)],
    }
    for letter, group in roles.items():
        open_names, taken = [name for name in dict.fromkeys(group) if name not in names], set(names.values())
        numbered = (f"{letter}{n or ''}" for n in range(len(open_names) > 1, len(open_names) + len(taken) + 2))
        names.update(zip(open_names, (name for name in numbered if name not in taken), strict=False))
    protos.rename(graph, names)
    for scope in scopes:
        scope.name = "g"
    for node in protos.model_nodes(draft):
        node.ClearField("name")
    return model.revised(draft, {names[name]: array for name, array in model.values.items()})
