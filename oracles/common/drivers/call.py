"""call.py INPUT: call the pickled oracle on the input."""

import pickle
import sys
from pathlib import Path

oracle = pickle.loads(Path(__file__).with_name("oracle.pickle").read_bytes())
if oracle(Path(sys.argv[1]).absolute()):
    sys.exit("the oracle returns true for this input")
