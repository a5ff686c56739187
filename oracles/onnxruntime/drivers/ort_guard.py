"""guard.py [DRIVER] MODEL [SETTING...]: run the model unoptimised, then the driver. One process does for both."""

import runpy
import sys

from run_model import inputs, load  # type: ignore[import-not-found]

if __name__ == "__main__":
    driver = sys.argv.pop(1) if sys.argv[1].endswith(".py") else None
    print("<unoptimised>", flush=True)
    session = load(sys.argv[1], {**dict(word.split("=", 1) for word in sys.argv[2:]), "level": "none"})
    session.run(None, inputs(sys.argv[1], session))
    del session
    print("</unoptimised>", flush=True)
    if driver:
        runpy.run_path(driver, run_name="__main__")
