"""Compile the Cython kernels. All other build settings are in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Set by tools/check_kernels.sh, which builds in a copy of the sources.
CHECKED = os.environ.get("SKSUBREC_CHECKED_BUILD") == "1"

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
FAST_FLAGS = [
    "-O3",
    "-g0",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-signed-zeros",
    "-fassociative-math",
]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "wraparound": False,
    "initializedcheck": CHECKED,
    "cdivision": True,
}
# Holds the one copy of Cython's memoryview code, which is larger than most kernels.
SHARED_MODULE = "sksubrec._core._cyutility"

# MSVC takes none of these flags, and optimises by default.
flags = [] if CHECKED or sys.platform == "win32" else FAST_FLAGS
extensions = [
    Extension(".".join(source.with_suffix("").parts), [source.as_posix()], extra_compile_args=flags)
    for source in sorted(Path("sksubrec").rglob("*.pyx"))
]
setup(
    ext_modules=cythonize(
        [*extensions, Extension(SHARED_MODULE, [], extra_compile_args=flags)],
        build_dir="build",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED_MODULE,
    ),
    options={"build_ext": {"parallel": True}},
)
