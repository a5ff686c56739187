"""Records where each tensor of a program came from: which torch op made it, and whether a kernel had a part in it."""

from __future__ import annotations

import inspect
import sys
from collections import deque
from typing import Any, Callable

import torch
from torch.utils._pytree import tree_flatten, tree_map
from torch.utils.weak import WeakIdKeyDictionary
from triton.runtime.jit import KernelInterface

MOST_BYTES = 2 << 30  # The copies of the earliest tensors are given up beyond this.
_BLANK = ("empty", "empty_like", "new_empty", "empty_strided", "zeros", "zeros_like", "new_zeros")


class Value:
    """A tensor at one moment. `function` made it of `args` and `kwargs`, in which other values stand for tensors."""

    def __init__(self, tensor: Any, from_kernel: bool, call: Any = (None, (), {}), item: int | None = None) -> None:
        self.data: Any = tensor.detach().clone()
        self.shape, self.strides, self.dtype = tuple(tensor.shape), tensor.stride(), tensor.dtype
        self.is_dense, self.from_kernel = tensor.is_contiguous(), from_kernel
        self.function, self.args, self.kwargs = call
        self.item = item  # Its place among the results, where the function has several.

    @property
    def op(self) -> str:
        return getattr(self.function, "__name__", "")

    @property
    def sources(self) -> list[Value]:
        return [leaf for leaf in tree_flatten((self.args, self.kwargs))[0] if isinstance(leaf, Value)]


class Launch:
    def __init__(self, kernel: Any, grid: Any, args: Any, kwargs: dict[str, Any]) -> None:
        self.kernel, self.grid, self.args, self.kwargs = kernel, grid, args, kwargs  # Values stand for tensors.
        self.inputs: list[Value] = []
        self.outputs: dict[Value, Value] = {}  # Each written argument, before and after.
        self.wrapper: Wrapper | None = None


class Wrapper:
    """The function that made a launch, with the values that it had been given and the tensor that it returned."""

    def __init__(self, frame: Any, given: dict[str, Any]) -> None:
        self.code, self.namespace, self.given = frame.f_code, frame.f_globals, given
        self.result: Value | None = None


class Flow(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, after_launch: Callable[[Launch, list[Any]], None] = lambda *_: None) -> None:
        super().__init__()
        self.after_launch = after_launch
        self.values: deque[Value] = deque()
        self.launches: list[Launch] = []
        self.is_paused = False
        self._latest = WeakIdKeyDictionary()
        self._written: dict[int, bool] = {}  # By the address of a storage, whether a kernel had a part in it.
        self._bytes = 0

    def start(self) -> None:
        launcher = KernelInterface.__getitem__
        KernelInterface.__getitem__ = lambda kernel, grid: (
            lambda *args, **kwargs: self._launch(launcher(kernel, grid), kernel, grid, args, kwargs)
        )
        self.__enter__()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if self.is_paused:
            return function(*args, **kwargs)
        call = (function, *tree_map(self._value, (args, kwargs)))
        result = function(*args, **kwargs)
        made = args[0] if name == "__setitem__" else result
        if "empty" in name and name in _BLANK:  # What a kernel writes then differs from what was there.
            result.detach().zero_()
        sources = (leaf for leaf in tree_flatten(call[1:])[0] if isinstance(leaf, Value))
        from_kernel = name not in _BLANK and any(source.from_kernel for source in sources)
        for item, tensor in enumerate(made) if isinstance(made, (tuple, list)) else [(None, made)]:
            if _is_plain(tensor) and not (tensor is next(iter(args), None) and not name.endswith("_")):
                self._keep(tensor, Value(tensor, from_kernel, call, item))
        return result

    def _keep(self, tensor: Any, value: Value) -> Value:
        self._latest[tensor], self._written[tensor.untyped_storage().data_ptr()] = value, value.from_kernel
        self.values.append(value)
        self._bytes += value.data.nbytes
        while self._bytes > MOST_BYTES:
            oldest = self.values.popleft()
            self._bytes, oldest.data = self._bytes - oldest.data.nbytes, None
        return value

    def _value(self, leaf: Any) -> Any:
        if not _is_plain(leaf):
            return leaf
        known, from_kernel = self._latest.get(leaf), self._written.get(leaf.untyped_storage().data_ptr(), False)
        is_current = known and known.data is not None and known.from_kernel == from_kernel
        return known if is_current else self._keep(leaf, Value(leaf, from_kernel))

    def _launch(self, run: Any, kernel: Any, grid: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self.is_paused:
            return run(*args, **kwargs)
        self.is_paused = True
        try:
            launch = Launch(kernel, grid, *tree_map(self._value, (args, kwargs)))
            tensors = {self._value(each): each for each in (*args, *kwargs.values()) if _is_plain(each)}
            launch.wrapper = self._wrapper(sys._getframe(2))
            result = run(*args, **kwargs)
            for before, tensor in tensors.items():
                bits = (each.flatten().contiguous().view(torch.uint8) for each in (before.data, tensor))
                if "empty" in before.op or not torch.equal(*bits):  # A wrong kernel may write only zeros, or nothing.
                    launch.outputs[before] = self._keep(tensor, Value(tensor, True))
                if before.op not in _BLANK:
                    launch.inputs.append(before)
            self.launches.append(launch)
            self.after_launch(launch, [tensors[before] for before in launch.outputs])
            return result
        finally:
            self.is_paused = False

    def _wrapper(self, frame: Any) -> Wrapper | None:
        code = frame.f_code
        if code.co_name not in frame.f_globals:
            return None
        spec = inspect.getargs(code)
        names = [name for name in (*spec.args, spec.varargs, spec.varkw) if name and name in frame.f_locals]
        wrapper = Wrapper(frame, {name: tree_map(self._value, frame.f_locals[name]) for name in names})

        def on_event(frame: Any, event: str, result: Any) -> Any:
            if event == "return" and _is_plain(result):
                self.is_paused = True
                wrapper.result, self.is_paused = self._value(result), False
            return on_event

        frame.f_trace, frame.f_trace_lines = on_event, False
        sys.settrace(lambda *_: None)  # A frame's own trace function runs only while some global one is set.
        return wrapper


def _is_plain(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided and not value.is_meta
