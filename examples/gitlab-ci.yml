# Include in .gitlab-ci.yml, and set REDUCER_SOURCE to a git URL of this repository.
shrink:
  stage: .post
  image: python:3.12
  when: on_failure
  script:
    - python -m venv /tmp/reducer && /tmp/reducer/bin/pip install "git+$REDUCER_SOURCE"
    - pip install onnxruntime
    - /tmp/reducer/bin/reducer shrink model.onnx -o crash.reduced --budget 900 --releases onnxruntime
  artifacts:
    when: always
    paths: [crash.reduced]  # A later job can go on from it. Share only its issue.md and repro.zip in public.
