"""Whole shrinks of PTX, with the real assembler."""

from pathlib import Path

import pytest

import reducer

MODULE = """\
// A kernel that loads the result of a call which it never makes.
.version VERSION
.target sm_86
.address_size 64
.global .align 4 .b8 table[4] = {1, 2, 3, 4};

.visible .entry first(
	.param .u64 first_param_0
)
.maxntid 128, 1, 1
{
	.reg .pred %p<3>;
	.reg .b32 %r<9>;
	.reg .b64 %rd<4>;
	.loc 1 3 0
	ld.param.u64 %rd1, [first_param_0];
	mov.u32 %r1, %tid.x;
	setp.eq.s32 %p1, %r1, 0;
	@%p1 bra done;
	{
	.param .b32 result;
	}
	{
	.param .b32 result;
	ld.param.b32 %r7, [result+0];
	}
	st.global.v2.u32 [%rd1], {%r1, %r7};
done:
	ret;
}
.visible .entry second()
{
	ret;
}
.file 1 "kernel.py"
"""


@pytest.fixture
def shrink(tmp_path, toolchain, monkeypatch):
    [ptxas] = Path(toolchain("ptxas-13.0")).parents[1].glob("lib/*/site-packages/nvidia/*/bin/ptxas")
    monkeypatch.setenv("PATH", str(ptxas.parent), prepend=":")

    def run(version):
        (tmp_path / "k.ptx").write_text(MODULE.replace("VERSION", version))
        return reducer.shrink(tmp_path / "k.ptx", output=tmp_path / "out")

    return run


def test_only_the_instruction_and_what_it_names_stay(shrink):
    report = shrink("8.0")
    result = " ".join((report.bundle / "repro.ptx").read_text().split())
    assert result.endswith(".entry first { .reg .b32 %r7; .param .b32 result; ld.param.b32 %r7, [result]; }")
    assert (report.signature.kind, report.status) == ("signal", "minimal")
    assert "V13.0.88" in (report.bundle / "issue.md").read_text()


def test_a_version_that_is_too_new_is_no_bug(shrink):
    with pytest.raises(reducer.ReducerError, match=r"trivial program.*version"):
        shrink("9.9")
