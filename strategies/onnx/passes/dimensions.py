"""Shrink dimensions of inputs and weights.

Equal sizes are taken to be tied, and change together with the shape constants that repeat them. Where that is too
coarse, single axes and pairs follow. Shape inference refuses an inconsistent choice without a run.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from onnx import ModelProto

from reducer.contracts import Case, Pace, Pass, Session

from ...common.sizes import singles_and_pairs, smaller_sizes
from .. import protos, tensors
from ..inference import retyped
from ..model import Model
from ..roles import per_axis
from ..tensors import Array, Plainness

Axis = tuple[str, int]

SIZE_ATTRIBUTES = ("kernel_shape", "group", "hidden_size", "split", "shape")


@dataclass(frozen=True)
class Resize:
    sizes: tuple[tuple[Axis, int], ...]
    constants: tuple[tuple[int, int], ...] = ()  # Each is an old and a new size, for shape constants and attributes.
    tail: bool = False  # The last elements are kept, and not the first.


def axes(model: Model) -> dict[int, list[Axis]]:
    """The axes that can change, by their size."""
    shapes = {port.name: protos.extents(port.type) or () for port in protos.fed(model.proto.graph)}
    shapes |= {tensor.name: tuple(tensor.dims) for tensor in model.weights if not tensors.is_structure(tensor)}
    found, free = defaultdict(list), model.used - per_axis(model)
    for name, shape in (each for each in shapes.items() if each[0] in free):
        for axis, size in enumerate(shape):
            if size:
                found[size].append((name, axis))
    return found


def tied(groups: Mapping[int, Sequence[Axis]], sizes: Mapping[int, int]) -> Resize:
    changed = {old: new for old, new in sizes.items() if old != new}
    return Resize(tuple((axis, new) for old, new in changed.items() for axis in groups[old]), tuple(changed.items()))


def list_resizes(case: Case[Model], session: Session) -> list[Resize]:
    model = case.program
    groups = {size: group for size, group in sorted(axes(model).items(), reverse=True) if size > 1}
    distinct = {size: min(size, 2 + at) for at, size in enumerate(reversed(groups))}
    found = [tied(groups, sizes) for sizes in (dict.fromkeys(groups, 1), dict.fromkeys(groups, 2), distinct)]
    particular = any(tensors.plainness(array) is Plainness.RAW for array in model.values.values())
    for size, group in groups.items():
        targets, parts = smaller_sizes(size), singles_and_pairs(group)
        for new in targets:
            whole = tied(groups, {size: new})
            found += [whole, Resize(whole.sizes)]
        found += [Resize(tuple((axis, new) for axis in part)) for part in parts for new in targets]
        if particular:  # The element that matters may lie in the second half.
            found.append(Resize(tuple((axis, (size + 1) // 2) for axis in group), tail=True))
    found = _keeping_attributes(model, groups, found) if session.careful else found
    return [resize for resize in dict.fromkeys(found) if resize.sizes]


def _keeping_attributes(model: Model, groups: Mapping[int, Sequence[Axis]], resizes: list[Resize]) -> list[Resize]:
    """Under weak evidence no attribute may change, nor a weight's axis that follows from one, as 4 * hidden_size."""
    fixed, of_weight = set[int](), defaultdict[str, set[int]](set)
    for node in protos.all_nodes(model.proto.graph.node):
        sizes = {size for each in node.attribute if each.name in SIZE_ATTRIBUTES for size in (each.i, *each.ints)}
        fixed |= sizes
        for name in node.input[1:]:
            of_weight[name] |= {size for size in sizes if size > 1}
    kept = {axis for size, group in groups.items() for axis in group if any(size % n == 0 for n in of_weight[axis[0]])}
    return [
        replace(
            resize,
            sizes=tuple(each for each in resize.sizes if each[0] not in kept),
            constants=tuple(each for each in resize.constants if each[0] not in fixed),
        )
        for resize in resizes
    ]


def _fitted(array: Array, sizes: Mapping[int, int], tail: bool) -> Array:
    cuts = [slice(None)] * array.ndim
    for axis, size in sizes.items():
        cuts[axis] = slice(-size, None) if tail else slice(size)
    array = array[tuple(cuts)]
    growth = [(0, sizes.get(axis, size) - size) for axis, size in enumerate(array.shape)]
    return np.pad(array, growth, "wrap")


def resized(model: Model, resize: Resize) -> tuple[ModelProto, dict[str, Array]] | None:
    draft, values, constants = model.draft(), dict(model.values), dict(resize.constants)
    changes: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for (name, axis), size in resize.sizes:
        changes[name][axis] = size
    for port in draft.graph.input:
        for axis, size in changes[port.name].items():
            port.type.tensor_type.shape.dim[axis].dim_value = size
        if port.name in values and changes[port.name]:
            values[port.name] = _fitted(values[port.name], changes[port.name], resize.tail)
    for graph in protos.graphs(draft.graph):
        for tensor in graph.initializer:
            sizes = changes[tensor.name]
            if not (sizes or tensors.is_structure(tensor)) or (array := tensors.array_of(tensor, model.links)) is None:
                continue
            if math.prod(sizes.get(*each) for each in enumerate(array.shape)) * array.itemsize > tensors.PORTABLE_BYTES:
                return None
            if sizes:
                tensors.assign(tensor, _fitted(array, sizes, resize.tail))
            elif any(size in constants for size in array.flat):
                tensors.assign(tensor, np.vectorize(lambda size: constants.get(size, size), [np.int64])(array))
        for attribute in (each for node in graph.node for each in node.attribute if each.name in SIZE_ATTRIBUTES):
            attribute.ints[:] = [constants.get(size, size) for size in attribute.ints]
            if attribute.i in constants:
                attribute.i = constants[attribute.i]
    return draft, values


def shrink(case: Case[Model], resizes: Sequence[Resize], session: Session) -> Case[Model] | None:
    edited = resized(case.program, resizes[0])
    return retyped(case, edited[0], session, edited[1]) if edited else None


DIMENSIONS = Pass("dimensions", list_resizes, shrink, Pace.CHOOSE)
