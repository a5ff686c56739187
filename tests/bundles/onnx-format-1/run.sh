#!/bin/sh
# wrong result: differs in values from the unoptimised run
case $PYTHON in /*) ;; */*) PYTHON=$PWD/$PYTHON ;; esac
cd -- "$(dirname -- "$0")" || exit 125
if [ -f .local/env.sh ]; then . ./.local/env.sh; fi
export ORT_DISABLE_TELEMETRY=1 PYTHONDONTWRITEBYTECODE=1
exec "${PYTHON:-python3}" compare.py repro.onnx
