#!/usr/bin/env bash
# Run the kernels' tests on a build with Cython's bounds and initialisation checks, and with
# AddressSanitizer and UndefinedBehaviorSanitizer. Arguments go to pytest, in place of those tests.
#
# Needs Linux, GCC, and the extras "test" and "lint". The build is made in a temporary copy, so the
# kernels in the checkout stay as they are.
set -euo pipefail
cd "$(dirname "$0")/.."

if (($# == 0)); then
    set -- tests/kernels tests/features tests/segmentation tests/submodular \
        tests/core/test_segments.py tests/recognition/test_svr.py \
        tests/subcategories/test_{matching,tree}.py tests/test_saved_models.py -k "not pretrained"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -c --exclude='*.so' LICENSE README.md pyproject.toml setup.py sksubrec tests | tar -x -C "$work"
cd "$work"

sanitize="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
# Python's own flags hold -fwrapv, which would hide the overflow of a signed integer.
CC=gcc CFLAGS="-O1 -g -fno-omit-frame-pointer -fno-wrapv $sanitize" LDFLAGS="$sanitize" \
    SKSUBREC_CHECKED_BUILD=1 python setup.py --quiet build_ext --inplace >/dev/null

# Python was built without the sanitizer, which therefore has to be loaded before it, together with
# the C++ library whose exceptions it intercepts. Python does not free everything at its exit.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH=$work
# A sanitizer's report must reach the terminal before the process ends. An IndexError cannot leave
# a `noexcept` function, and pytest would only warn of it.
python -m pytest --capture=sys -W error::pytest.PytestUnraisableExceptionWarning "$@"
