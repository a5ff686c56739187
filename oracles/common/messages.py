"""What back ends say, where the general rules would take the wrong part of it. Serves runs and pasted logs alike."""

import re
from dataclasses import replace

from reducer.contracts import Signature, mask

_WRAPPER = re.compile(
    r"PassManager::run failed|Failures have been detected while processing|Parse MLIR file failed"
    r"|Failed creating the llvm::Module|An error happened while serializing|subprocess\.CalledProcessError"
    r"|^CalledProcessError|^ChildFailedError|^ProcessExitedException"
)
_FAILED_PASS = re.compile(r"Pipeline failed while executing \[?`?(\w+)")
_ORT = re.compile(r"\[ONNXRuntimeError\] ?: ?\d+ ?: ?\w+ ?: ?(.*)|\[E:onnxruntime:[^\]\n]*\] (.*)")
_ORT_SOURCE = re.compile(
    r"(?:\S*[/\\])?(\w+\.(?:cc|h|cu|cpp)):\d+ (?:[^()]{0,400}\((?:[^()]|\([^()]*\)){0,1500}\)(?: const)?"
    r"(?:::<lambda.{0,300}?\)>)*(?: \[with [^\]]*\])?)?"
)
_ORT_NAMES = re.compile(
    r"Name: ?'[^']*'|(?i:node(?: name)?)[ :]*(?:\([^)]*\)|'[^']*'|(?<=:)\S+)|(?<=[Ii]nput|utput|value| name) ?'[^']*'"
    r"|Load model from .*? failed:|Exception during initialization:|Non-zero status code returned while running"
    r"|Status Message:|\{[\d,]*\}"
)
_HIDET_TASK = re.compile(r"/ops/\w+_space_\d+/(\w+)/")
_INDUCTOR = re.compile(r"^(?:InductorError|BackendCompilerFailed): (?:backend='\w+' raised: )?")
_TARGET = re.compile(r"^(?:E +)?\s*target: (\S+)", re.MULTILINE)
_FRONT_END = re.compile(r"CompilationError: at \d+:\d+:.{0,20000}?\n(?:E)?[ \t]*\^[ \t]*\n(?:E +)?([^\n]*)", re.DOTALL)
_CUDA = re.compile(r"(?:CUDA error|Triton Error \[CUDA\]): (.*)")


def refine(found: list[Signature], text: str) -> list[Signature]:
    causes = [signature for signature in found if not _WRAPPER.search(signature.summary)]
    if found and not causes:
        return [_with_failed_pass(found[-1], text)]
    if not causes and (logged := _ORT.search(text)):
        causes = [Signature("exception", "", "", excerpt=logged[0][:2000])]
    for step in (_onnx_runtime, _hidet, _inductor, _triton_front_end, _cuda):
        causes = [step(signature, text) or signature for signature in causes]
    return causes


def _with_failed_pass(wrapper: Signature, text: str) -> Signature:
    """The pass manager raises one error for every bug. Where nothing gave a cause, the pass is all there is."""
    if not (failed := _FAILED_PASS.search(text)):
        return wrapper
    return replace(wrapper, summary=f"the pass {failed[1]} fails", cause=f"pass {failed[1]}", detail="")


def _onnx_runtime(signature: Signature, text: str) -> Signature | None:
    """Its messages bury the cause under a status code, node names and a C++ function's full name."""
    said = _ORT.search(signature.excerpt)
    if not said:
        return None
    whole = _ORT.search(text, max(0, text.find(said[0][:400]))) or said  # the excerpt may be cut short
    message = _ORT_NAMES.sub("", _ORT_SOURCE.sub(r"\1: ", (whole[1] or whole[2] or "")[:4000]))
    summary = " ".join(message.split())
    if len(summary) > 160 and " was false. " in summary:
        summary = f"{summary.partition(': ')[0]}: {summary.partition(' was false. ')[2]}"
    excerpt = "\n".join([*signature.excerpt[: said.start()].split("\n")[:-1], whole[0][:1200]])
    return replace(signature, summary=summary[:200], cause=f"onnxruntime {mask(message)[:120]}", excerpt=excerpt)


def _hidet(signature: Signature, text: str) -> Signature | None:
    task = _HIDET_TASK.search(signature.excerpt) or (
        "Failed to build" in signature.summary and _HIDET_TASK.search(text)
    )
    if not task:
        return None
    error = re.search(r"source\.\w+[:(][\d:)]+ ?:? error: (.*)", text)
    message = error[1] if error else signature.summary
    shown = re.findall(rf"(?:task|\[\w+\]) ({task[1]}\(.*\))", text)
    call = re.sub(r"(?<=\w)\([\d, ]*\)", "", shown[-1]) if shown else task[1]
    excerpt = "\n".join([*(f"Compiling task {each}" for each in shown[-1:]), error[0] if error else signature.excerpt])
    summary = f"{call} does not build: {message}"[:240]
    # g++ and nvcc word one fault differently, so the task alone names the bug.
    return replace(signature, summary=summary, cause=f"hidet {task[1]}", detail=mask(message)[:90], excerpt=excerpt)


def _inductor(signature: Signature, text: str) -> Signature | None:
    """Releases wrap a failed lowering differently, and its message is often empty but for the op."""
    summary = _INDUCTOR.sub("", signature.summary)
    if "LoweringException" not in summary:
        return None if summary == signature.summary else replace(signature, summary=summary, cause=mask(summary)[:90])
    target = _TARGET.search(signature.excerpt) or _TARGET.search(text)
    message, op = summary.partition("target:")[0].rstrip(": "), target[1] if target else ""
    return replace(signature, summary=f"{message} in {op}", cause=f"{mask(message)[:90]} {op}")


def _triton_front_end(signature: Signature, text: str) -> Signature | None:
    """The message comes after a quote of the kernel's source."""
    said = _FRONT_END.search(text) if signature.summary.startswith("CompilationError: at ") else None
    if not said:
        return None
    message = said[1].strip()
    return replace(
        signature, summary=f"CompilationError: {message}"[:200], cause=f"CompilationError {mask(message)[:90]}"
    )


def _cuda(signature: Signature, text: str) -> Signature | None:
    """A device fault surfaces in whichever library next talks to the driver."""
    said = _CUDA.search(signature.summary)
    return replace(signature, cause=f"CUDA {mask(said[1])[:60]}", detail="") if said else None
