"""Edits on the text as it will be read: attributes, locations, blobs, keywords and the outer module."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from reducer.contracts import Constraint, Pace

from ...text.splicing import Span, text_pass
from .. import dialects, syntax

_DICTIONARY = re.compile(r'(?P<lead> attributes | <|(?<=\S) )\{(?=[\w"])')
# The generic form cannot do without these.
_STRUCTURAL = re.compile(r"function_type|sym_name|operand_?[sS]egment|callee|indexing_maps|iterator_types")
_KEYWORD = re.compile(
    r"(?<=[\w)] )(?:private|internal|constant|inbounds|volatile|kernel"
    r"|overflow<[^>]*>|fastmath<[^>]*>) (?=[@%:{])"
)
_FLOAT = re.compile(r"(?<![\w.])-?\d\.\d+[eE][+-]\d+\b")
_WRAPPER = re.compile(
    r'^(?:module(?: @\S+)? \{|"builtin\.module"\(\) \(\{)\n(.*?)^\}(?:\) : \(\) -> \(\))?\n', re.MULTILINE | re.DOTALL
)


def attributes(text: str) -> Iterator[Span]:
    """A dictionary whole, then each of its entries."""
    for hit in _DICTIONARY.finditer(text, 0, syntax.metadata_start(text)):
        end = syntax.group_end(text, hit.end() - 1)
        entries = syntax.items(text[hit.end() : end - 1])
        if "<" not in hit["lead"] and not _STRUCTURAL.search(text, hit.end(), end):
            yield Span(hit.start(), end)
        position = hit.end()
        for number, entry in enumerate(entries if len(entries) > 1 else ()):
            start = text.index(entry, position)
            before, position = position, start + len(entry)
            if not _STRUCTURAL.match(entry):
                yield Span(before, position) if number else Span(start, text.index(entries[1], position))


def inert_attributes(text: str) -> Iterator[Span]:
    for span in attributes(text):
        entries = syntax.items(text[span.start : span.end].removeprefix(" attributes").strip(" {}"))
        if all(dialects.INERT.match(entry) for entry in entries):
            yield span


def suffixes(text: str) -> Iterator[Span]:
    """An integer attribute is an i64 unless it says otherwise, and `0.0` reads better than its long form."""
    yield from (Span(*hit.span()) for hit in re.finditer(r"(?<=\d) : i64(?=[,}])", text))
    for hit in _FLOAT.finditer(text):
        if "e" not in (short := repr(float(hit[0]))):
            yield Span(*hit.span(), short)
    yield from (Span(*hit.span()) for hit in re.finditer(r"(?<=func )public (?=@)", text))


def extras(text: str) -> Iterator[Span]:
    yield from (Span(*span) for span in syntax.location_spans(text))
    yield from (Span(*hit.span()) for hit in re.finditer(r"^[ \t]*//.*\n|[ \t]+//[^\"\n]*$", text, re.MULTILINE))
    if (start := syntax.metadata_start(text)) < len(text):
        yield Span(len(text[:start].rstrip()) + 1, len(text))


def keywords(text: str) -> Iterator[Span]:
    """A very large or very small number goes with them."""
    yield from (Span(*hit.span()) for hit in _KEYWORD.finditer(text))
    yield from (Span(*hit.span(), "0.0") for hit in _FLOAT.finditer(text) if "e" in repr(float(hit[0])))


def wrapper(text: str) -> Iterator[Span]:
    """The parser puts a module around whatever stands at the top."""
    for hit in _WRAPPER.finditer(text):
        yield Span(*hit.span(), re.sub(r"(?m)^  ", "", hit[1]))


def chunks(text: str) -> Iterator[Span]:
    """The cases of a file for `--split-input-file`."""
    if "-----" not in text:
        return iter(())
    cuts = [0, *(hit.end() for hit in re.finditer(r"^// ?-----.*\n", text, re.MULTILINE)), len(text)]
    return (Span(start, end) for start, end in itertools.pairwise(cuts) if len(cuts) > 2)


ATTRIBUTES = replace(text_pass("attributes", attributes), changes=Constraint.MEANING)
INERT_ATTRIBUTES = text_pass("attributes with no effect", inert_attributes)
LITERALS = text_pass("literals", suffixes)
EXTRAS = text_pass("locations, comments and blobs", extras)
KEYWORDS = replace(text_pass("keywords", keywords), changes=Constraint.MEANING)
WRAPPER = text_pass("outer module", wrapper, Pace.EACH)
CHUNKS = text_pass("split cases", chunks)
