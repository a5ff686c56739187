name: Shrink a compiler crash
description: Run a job or take an input that crashes an ML compiler, shrink the crash, and optionally bisect.
inputs:
  input:
    description: >-
      The crashing program, folder or log, or a bundle to go on with. With `triage`, files and folders, one a line.
      Without it, `command` is run as a job under `reducer run`, and the step ends as the job did.
    default: ''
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
  triage:
    description: Set to true to run `reducer triage`, which makes one bundle for each bug among many inputs.
    default: 'false'
  known:
    description: With `triage`, the output of an earlier run, such as one from a cache. It need not exist yet.
    default: ''
outputs:
  bundle:
    description: The bundle's folder, or that of the triage.
    value: ${{ steps.shrink.outputs.bundle }}
  signature:
    description: The id of the failure.
    value: ${{ steps.shrink.outputs.signature }}
  status:
    description: minimal, budget, incomplete, interrupted or recorded.
    value: ${{ steps.shrink.outputs.status }}
  culprit:
    description: The first commit or release with the change, or the pass at fault. Empty unless a bisection found one.
    value: ${{ steps.shrink.outputs.culprit }}
  bisection:
    description: What the bisection found, as a sentence.
    value: ${{ steps.shrink.outputs.bisection }}
  bugs:
    description: The number of bugs that the triage found.
    value: ${{ steps.shrink.outputs.bugs }}
  new:
    description: How many of them are new.
    value: ${{ steps.shrink.outputs.new }}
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
        REDUCER_TRIAGE: ${{ inputs.triage }}
        REDUCER_KNOWN: ${{ inputs.known }}
      run: exec "$RUNNER_TEMP/reducer/bin/python" -P -m reducer.cli.action
