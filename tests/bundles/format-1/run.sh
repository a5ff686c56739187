#!/bin/sh
# SIGSEGV in mlir::bufferization::promoteBufferResultsToOutParams
case $PYTHON in /*) ;; */*) PYTHON=$PWD/$PYTHON ;; esac
cd -- "$(dirname -- "$0")" || exit 125
if [ -f .local/env.sh ]; then . ./.local/env.sh; fi
export ORT_DISABLE_TELEMETRY=1 PYTHONDONTWRITEBYTECODE=1
exec mlir-opt-19 repro.mlir --buffer-results-to-out-params=hoist-static-allocs
