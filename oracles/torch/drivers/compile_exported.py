"""Loads an exported program, compiles it, and runs it on its example inputs: `python compile_exported.py FILE.pt2`."""

import sys

import torch

if __name__ == "__main__":
    program = torch.export.load(sys.argv[1])
    if program.example_inputs is None:
        sys.exit("The program was saved without example inputs; give a command that makes some after `--`.")
    args, kwargs = program.example_inputs
    with torch.no_grad():
        torch.compile(program.module())(*args, **kwargs)
