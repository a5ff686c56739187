name: Shrink a compiler crash
description: Shrink the input that crashes an ML compiler, and optionally bisect, within one budget.
inputs:
  input:
    description: The crashing program, folder or log.
    required: true
  command:
    description: The failing command, with {} for the input. It is split like a shell's words, and never run by a shell.
    default: ''
  options:
    description: Further flags of `reducer shrink`, such as `--with triton==3.2.0 --releases triton`.
    default: ''
  output:
    description: Where the bundle goes.
    default: crash.reduced
  budget:
    description: Seconds for shrinking and bisecting together.
    default: '1200'
outputs:
  bundle:
    description: The bundle's folder.
    value: ${{ steps.shrink.outputs.bundle }}
  signature:
    description: The id of the failure.
    value: ${{ steps.shrink.outputs.signature }}
  status:
    description: minimal, budget or interrupted.
    value: ${{ steps.shrink.outputs.status }}
runs:
  using: composite
  steps:
    - name: Install reducer
      shell: bash
      run: |
        # The job's python3 is the toolchain's, and may be too old for reducer.
        for python in python3 "$RUNNER_TOOL_CACHE"/Python/3.*/*/bin/python3 /usr/bin/python3; do
          if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then break; fi
        done
        "$python" -m venv "$RUNNER_TEMP/reducer"
        "$RUNNER_TEMP/reducer/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Shrink
      id: shrink
      shell: bash
      env:
        REDUCER_INPUT: ${{ inputs.input }}
        REDUCER_COMMAND: ${{ inputs.command }}
        REDUCER_OPTIONS: ${{ inputs.options }}
        REDUCER_OUTPUT: ${{ inputs.output }}
        REDUCER_BUDGET: ${{ inputs.budget }}
      run: exec "$RUNNER_TEMP/reducer/bin/python" -P -m reducer.cli.action
