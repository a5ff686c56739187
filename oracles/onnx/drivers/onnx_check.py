"""check.py MODEL [DATA_FILE=SIZE...]: the full checker of ONNX. It prints the reason for a refusal."""

import sys

import onnx


def main(path: str) -> int:
    for name, size in (word.split("=") for word in sys.argv[2:]):
        with open(name, "wb") as hole:
            hole.truncate(int(size))
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        print("refused:", " ".join(str(error).split()))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
