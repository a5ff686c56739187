"""Seeded valid MLIR, and the means to put edits on it before the real verifier."""

import bisect
import itertools
import random
import re
import subprocess
import types

from reducer.contracts import Case, Command, Options, Pace, Request

TYPES = ["i32", "f32", "tensor<4x8xf32>", "vector<4xi32>"]
SESSION = types.SimpleNamespace(oracle=None, request=Request(None, (), "", Options()))


class Generator:
    def __init__(self, seed):
        self.rng, self.count, self.callees = random.Random(seed), 0, []

    def name(self, sigil="%v"):
        self.count += 1
        return f"{sigil}{self.count}"

    def statement(self, scope, depth):
        kind, result, pick = self.rng.choice(TYPES), self.name(), self.rng.choice
        a, b = pick(scope[kind]), pick(scope[kind])
        choice = pick(["math"] * 4 + ["call", "memory"] + (["if", "for"] if depth < 2 else []))
        if choice == "if":
            arms = [self.body(scope, depth + 1, kind, "scf.yield") for _ in range(2)]
            text = f"{result} = scf.if %flag -> {kind} {{\n{arms[0]}\n}} else {{\n{arms[1]}\n}}"
        elif choice == "for":
            carried = self.name()
            inner = self.body({**scope, kind: [*scope[kind], carried]}, depth + 1, kind, "scf.yield")
            text = f"{result} = scf.for {self.name()} = %n to %n step %n iter_args({carried} = {a}) -> {kind} {{\n{inner}\n}}"
        elif choice == "call" and self.callees:
            callee, kind = pick(self.callees)
            values = ", ".join(pick(scope[each]) for each in TYPES)
            text = f"{result} = func.call {callee}(%flag, %n, {values}) : (i1, index, {', '.join(TYPES)}) -> {kind}"
        elif choice == "memory":
            kind, buffer = "f32", self.name()
            text = f"{buffer} = memref.alloc() : memref<8xf32>\nmemref.store {pick(scope[kind])}, {buffer}[%n] : memref<8xf32>\n"
            text += f"{result} = memref.load {buffer}[%n] : memref<8xf32>"
        else:
            text = f"{result} = arith.{pick(['add', 'mul', 'sub'])}{'f' if 'f32' in kind else 'i'} {a}, {b} : {kind}"
        scope[kind] = [*scope[kind], result]
        return text

    def statements(self, scope, depth):
        return "\n".join(self.statement(scope, depth) for _ in range(self.rng.randint(1, 4)))

    def body(self, scope, depth, kind, ending):
        scope = dict(scope)
        return f"{self.statements(scope, depth)}\n{ending} {scope[kind][-1]} : {kind}"

    def function(self):
        scope, kind, symbol = {each: [self.name()] for each in TYPES}, self.rng.choice(TYPES), self.name("@f")
        arguments = ", ".join(f"{names[0]}: {each}" for each, names in scope.items())
        lines = [f"func.func {symbol}(%flag: i1, %n: index, {arguments}) -> {kind} {{", self.statements(scope, 0)]
        for _ in range(self.rng.randrange(3)):
            head, loop, after, carried = self.name("^b"), self.name("^b"), self.name("^b"), self.name()
            lines += [f"cf.br {head}({scope[kind][-1]} : {kind})", f"{head}({carried}: {kind}):"]
            scope[kind] = [*scope[kind], carried]
            inner = dict(scope)
            lines += [f"cf.cond_br %flag, {loop}, {after}", f"{loop}:", self.statements(inner, 1)]
            lines += [f"cf.br {head}({inner[kind][-1]} : {kind})", f"{after}:"]
        lines += [self.body(scope, 1, kind, "return"), "}"]
        self.callees.append((symbol, kind))
        return "\n".join(lines)


def generate(seed):
    generator = Generator(seed)
    return "\n".join(generator.function() for _ in range(3)) + "\n"


def through(tool, text, *flags):
    return subprocess.run([tool, *flags], input=text, capture_output=True, text=True, check=True).stdout


def refused(tool, texts):
    """The positions of those that the verifier refuses, with its reasons; all in one run."""
    done = subprocess.run(
        [tool, "--split-input-file"], input="\n// -----\n".join(texts), capture_output=True, text=True
    )
    if done.returncode not in (0, 1):  # the verifier itself crashed, and never saw the rest
        if len(texts) == 1:
            return {0: "the verifier crashes"}
        half = len(texts) // 2
        return refused(tool, texts[:half]) | {half + at: reason for at, reason in refused(tool, texts[half:]).items()}
    starts = list(itertools.accumulate((text.count("\n") + 2 for text in texts), initial=0))
    errors = re.findall(r"^within split at <stdin>:(\d+) offset .*?error: (.*)", done.stderr, re.MULTILINE)
    assert len(errors) == done.stderr.count(": error: ")
    return {bisect.bisect(starts, int(line)) - 1: reason for line, reason in errors}


def candidates(module, passes, rng, most=6):
    """Of each pass, a few single edits and a random subset."""
    case = Case(module, Command(("tool",)))
    for step in passes:
        edits = list(step.edits(case, SESSION))
        subsets = [[edit] for edit in rng.sample(edits, min(most, len(edits)))]
        subsets += [[edit for edit in edits if rng.random() < 0.5]] if step.pace is not Pace.CHOOSE else []
        for subset in filter(None, subsets):
            if candidate := step.apply(case, subset, SESSION):
                yield step.name, candidate.program
