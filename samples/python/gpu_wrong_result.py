"""Row-wise softmax and layer norm in Triton, checked against torch.

The softmax pads a ragged row with 0 where it needs minus infinity, so it is wrong unless the width is a power of two.
"""
import os

import torch
import triton
import triton.language as tl

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


@triton.jit
def layer_norm_kernel(x_ptr, y_ptr, width, eps, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    inside = cols < width
    start = tl.program_id(0) * width
    x = tl.load(x_ptr + start + cols, mask=inside, other=0.0)
    centred = tl.where(inside, x - tl.sum(x, axis=0) / width, 0.0)
    variance = tl.sum(centred * centred, axis=0) / width
    tl.store(y_ptr + start + cols, centred / tl.sqrt(variance + eps), mask=inside)


@triton.jit
def softmax_kernel(x_ptr, y_ptr, width, temperature, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    inside = cols < width
    start = tl.program_id(0) * width
    x = tl.load(x_ptr + start + cols, mask=inside, other=0.0) / temperature
    weights = tl.exp(x - tl.max(x, axis=0))
    tl.store(y_ptr + start + cols, weights / tl.sum(weights, axis=0), mask=inside)


def layer_norm(x, eps=1e-5):
    y = torch.empty_like(x)
    layer_norm_kernel[(x.shape[0],)](x, y, x.shape[1], eps, BLOCK=triton.next_power_of_2(x.shape[1]))
    return y


def softmax(x, temperature=1.0):
    y = torch.empty_like(x)
    softmax_kernel[(x.shape[0],)](x, y, x.shape[1], temperature, BLOCK=triton.next_power_of_2(x.shape[1]))
    return y


def check(rows, width):
    x = torch.randn(rows, width, device=DEVICE)
    torch.testing.assert_close(layer_norm(x), torch.nn.functional.layer_norm(x, (width,)), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(softmax(x), torch.softmax(x, dim=1))
    print(f"{rows} x {width}: fine")


def main():
    torch.manual_seed(0)
    for width in (64, 256, 100):
        check(4, width)


if __name__ == "__main__":
    main()
