"""Causal attention with a sliding window and soft-capped scores, forward and backward.

Its tiles were tuned for heads of 64. With heads of 256, the backward kernel needs more shared memory than an H100 has.
"""
import math

import torch
import triton
import triton.language as tl

LOG2E = tl.constexpr(1.4426950408889634)


@triton.jit
def capped(scores, cap):
    return cap * (2 * tl.sigmoid(2 * scores / cap) - 1)


@triton.jit
def visible(rows, columns, length, window):
    distance = rows[:, None] - columns[None, :]
    return (distance >= 0) & (distance < window) & (columns[None, :] < length)


@triton.jit
def forward_kernel(
    q_ptr, k_ptr, v_ptr, out_ptr, lse_ptr, length, window, scale, cap,
    DIM: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):
    block, head = tl.program_id(0), tl.program_id(1)
    base = head.to(tl.int64) * length * DIM
    rows = block * BLOCK_M + tl.arange(0, BLOCK_M)
    dims = tl.arange(0, DIM)
    q = tl.load(q_ptr + base + rows[:, None] * DIM + dims[None, :], mask=rows[:, None] < length, other=0.0)
    highest = tl.full([BLOCK_M], -1e30, tl.float32)
    total = tl.zeros([BLOCK_M], tl.float32)
    acc = tl.zeros([BLOCK_M, DIM], tl.float32)
    first = tl.maximum(block * BLOCK_M - window, 0) // BLOCK_N * BLOCK_N
    for start in range(first, (block + 1) * BLOCK_M, BLOCK_N):
        columns = start + tl.arange(0, BLOCK_N)
        offsets = base + columns[:, None] * DIM + dims[None, :]
        k = tl.load(k_ptr + offsets, mask=columns[:, None] < length, other=0.0)
        v = tl.load(v_ptr + offsets, mask=columns[:, None] < length, other=0.0)
        scores = capped(tl.dot(q, tl.trans(k)) * scale, cap) * LOG2E
        scores = tl.where(visible(rows, columns, length, window), scores, -1e30)
        new_highest = tl.maximum(highest, tl.max(scores, 1))
        p = tl.exp2(scores - new_highest[:, None])
        correction = tl.exp2(highest - new_highest)
        total = total * correction + tl.sum(p, 1)
        acc = acc * correction[:, None] + tl.dot(p.to(v.dtype), v)
        highest = new_highest
    out = (acc / total[:, None]).to(out_ptr.dtype.element_ty)
    tl.store(out_ptr + base + rows[:, None] * DIM + dims[None, :], out, mask=rows[:, None] < length)
    tl.store(lse_ptr + head * length + rows, highest + tl.log2(total), mask=rows < length)


@triton.jit
def backward_kernel(
    q_ptr, k_ptr, v_ptr, grad_ptr, lse_ptr, delta_ptr, dq_ptr, dk_ptr, dv_ptr, length, window, scale, cap,
    DIM: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):
    block, head = tl.program_id(0), tl.program_id(1)
    base = head.to(tl.int64) * length * DIM
    columns = block * BLOCK_N + tl.arange(0, BLOCK_N)
    dims = tl.arange(0, DIM)
    own = base + columns[:, None] * DIM + dims[None, :]
    k = tl.load(k_ptr + own, mask=columns[:, None] < length, other=0.0)
    v = tl.load(v_ptr + own, mask=columns[:, None] < length, other=0.0)
    dk = tl.zeros([BLOCK_N, DIM], tl.float32)
    dv = tl.zeros([BLOCK_N, DIM], tl.float32)
    last = tl.minimum((block + 1) * BLOCK_N + window, length)
    for start in range(block * BLOCK_N // BLOCK_M * BLOCK_M, last, BLOCK_M):
        rows = start + tl.arange(0, BLOCK_M)
        offsets = base + rows[:, None] * DIM + dims[None, :]
        inside = rows[:, None] < length
        q = tl.load(q_ptr + offsets, mask=inside, other=0.0)
        grad = tl.load(grad_ptr + offsets, mask=inside, other=0.0)
        lse = tl.load(lse_ptr + head * length + rows, mask=rows < length, other=0.0)
        delta = tl.load(delta_ptr + head * length + rows, mask=rows < length, other=0.0)
        scores = capped(tl.dot(q, tl.trans(k)) * scale, cap)
        p = tl.where(visible(rows, columns, length, window), tl.exp2(scores * LOG2E - lse[:, None]), 0.0)
        dv += tl.dot(tl.trans(p.to(grad.dtype)), grad)
        slope = 1 - (scores / cap) * (scores / cap)
        ds = (p * (tl.dot(grad, tl.trans(v)) - delta[:, None]) * slope * scale).to(q.dtype)
        dk += tl.dot(tl.trans(ds), q)
        tl.atomic_add(dq_ptr + offsets, tl.dot(ds, k), mask=inside)
    tl.store(dk_ptr + own, dk.to(dk_ptr.dtype.element_ty), mask=columns[:, None] < length)
    tl.store(dv_ptr + own, dv.to(dv_ptr.dtype.element_ty), mask=columns[:, None] < length)


class WindowedAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v, window, cap):
        heads, length, dim = q.shape
        out = torch.empty_like(q)
        lse = torch.empty(heads, length, device=q.device)
        ctx.numbers = length, window, 1 / math.sqrt(dim), cap
        grid = triton.cdiv(length, 64), heads
        forward_kernel[grid](q, k, v, out, lse, *ctx.numbers, DIM=dim, BLOCK_M=64, BLOCK_N=64, num_stages=2)
        ctx.save_for_backward(q, k, v, out, lse)
        return out

    @staticmethod
    def backward(ctx, grad):
        q, k, v, out, lse = ctx.saved_tensors
        heads, length, dim = q.shape
        delta = (grad.float() * out.float()).sum(-1)
        dq, dk, dv = torch.zeros_like(q, dtype=torch.float32), torch.empty_like(k), torch.empty_like(v)
        backward_kernel[triton.cdiv(length, 128), heads](
            q, k, v, grad.contiguous(), lse, delta, dq, dk, dv, *ctx.numbers,
            DIM=dim, BLOCK_M=64, BLOCK_N=128, num_warps=8, num_stages=3,
        )
        return dq.to(q.dtype), dk, dv, None, None


def main():
    q, k, v = (torch.randn(8, 1024, 256, device="cuda", dtype=torch.bfloat16, requires_grad=True) for _ in range(3))
    WindowedAttention.apply(q, k, v, 512, 50.0).float().square().mean().backward()
    print(q.grad.norm())


if __name__ == "__main__":
    main()
