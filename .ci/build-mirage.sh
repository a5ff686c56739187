#!/bin/bash
# build-mirage.sh ENV_DIR: make a virtual environment that holds one unpatched release of Mirage.
#
# Mirage has no wheels. Its setup.py starts an unbounded `make -j` for architectures that nvcc 13 refuses, and links
# libcuda and cuDNN without calling them, so this compiles the source distribution itself. It needs g++, make and
# nvcc 13, and no GPU. A second run goes on where the first stopped, and does nothing once the build is complete.
set -euo pipefail

release=0.2.2
pins=(torch==2.13.0 numpy==2.4.6 cython==3.0.11 z3-solver==4.13.3.0 nvidia-cublas==13.0.2.14 graphviz==0.20.3)

mkdir -p "${1:?usage: build-mirage.sh ENV_DIR}"
cd "$1"
root=$PWD python=$PWD/bin/python stamp=$PWD/built-$release
[ -e "$stamp" ] && exit 0

cuda=${CUDA_HOME:-/usr/local/cuda}
PATH=$PATH:$cuda/bin
for tool in g++ make nvcc; do
    command -v "$tool" >/dev/null || { echo "build-mirage.sh: $tool is not installed" >&2; exit 1; }
done

[ -x bin/pip ] || "${PYTHON:-python3}" -m venv .
bin/pip install --quiet --disable-pip-version-check "${pins[@]}"

if [ ! -d source ]; then
    # pip runs the setup.py of whatever source it fetches. Without z3 that fails before it builds, and the tree stays.
    rm -rf fetch
    "$python" -m venv fetch
    TMPDIR=$root/fetch fetch/bin/pip download --no-deps --no-binary :all: --no-build-isolation --no-clean \
        --dest fetch "mirage-project==$release" >fetch.log 2>&1 || true
    mv fetch/pip-download-*/mirage* source || { cat fetch.log >&2; exit 1; }
    rm -rf fetch
fi

site=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
cd source
mkdir -p out
touch out/cudnn.h
printf '#include <%s>\n' bits/stdc++.h mirage/kernel/graph.h mirage/threadblock/graph.h >out/common.h

# NDEBUG stays undefined, as in Mirage's own build: its assertions are the crashes under test.
make --silent --jobs "${JOBS:-1}" --file - SITE="$site" HEADERS="$headers" CUDA="$cuda" PY="$python" <<'MAKE'
.DELETE_ON_ERROR:
Z3 := $(SITE)/z3
BLAS := $(SITE)/nvidia/cu13
FLAGS := -std=c++17 -O0 -w $(addprefix -I,include deps/cutlass/include deps/json/include out \
    $(Z3)/include $(BLAS)/include $(CUDA)/include $(CUDA)/include/cccl)
OBJECTS := $(patsubst %,out/%.o,$(sort $(shell find src -name '*.cc' -o -name '*.cu')))

out/core.so: out/core.o out/libmirage.a
	g++ -shared $^ -o $@ -L$(Z3)/lib -L$(BLAS)/lib -L$(CUDA)/lib64 -Wl,-rpath,$(Z3)/lib:$(BLAS)/lib \
	    -lz3 -l:libcublas.so.13 -lcudart_static -ldl -lrt -lpthread
out/libmirage.a: $(OBJECTS)
	ar rcs $@ $^
out/core.o:
	$(PY) -m cython -3 --cplus --module-name mirage.core python/mirage/_cython/core.pyx -o out/core.cpp
	g++ $(FLAGS) -fPIC -I$(HEADERS) -c out/core.cpp -o $@
out/common.h.gch:
	g++ $(FLAGS) -fPIC -x c++-header out/common.h -o $@
out/%.cc.o: %.cc | out/common.h.gch
	mkdir -p $(@D)
	g++ $(FLAGS) -fPIC -include out/common.h -c $< -o $@
out/%.cu.o: %.cu
	mkdir -p $(@D)
	nvcc $(FLAGS) -arch=sm_90 -Xcompiler=-fPIC -c $< -o $@
MAKE

mkdir -p "$site/mirage"
cp -r python/mirage/*.py python/mirage/include out/core.so "$site/mirage/"
cd "$root"
"$python" -c 'import mirage'
rm -rf source/out
touch "$stamp"
