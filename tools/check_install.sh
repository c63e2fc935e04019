#!/usr/bin/env bash
# Install the last commit in three ways, each into a new environment outside the checkout, and run
# `sksubrec demo`. Also check the distributions' contents and metadata.
#
# Usage: tools/check_install.sh [wheel] [sdist] [git]      By default, all three.
# Needs python3.14 and python3.15 on the PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD commit=$(git rev-parse HEAD)
(($#)) || set -- wheel sdist git
# Modules are compiled as they are first imported, and not all of them at install.
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone --quiet "$checkout" source
# What a working checkout also holds, and no distribution may.
mkdir -p source/doc/{_build,auto_examples,generated} source/tests/__pycache__
touch source/doc/{_build,auto_examples,generated}/stray.rst source/doc/sg_execution_times.rst \
    source/tests/__pycache__/stray.pyc source/sksubrec/stray.so

python3.14 -m venv builder
builder/bin/pip install --quiet --no-compile build twine
# The wheel is built from the sdist.
builder/bin/python -m build --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }
builder/bin/twine check --strict dist/*

echo "Comparing the sdist with the repository, and the wheel with the package."
diff <(git -C source ls-files | grep -vE '^\.(ci/|gitignore|python-version)' | sort) \
    <(tar -tzf dist/*.tar.gz | cut -d/ -f2- | grep -vE '/$|^$|^PKG-INFO$|^setup.cfg$|egg-info/' | sort)
diff <(git -C source ls-files sksubrec | grep -v '\.pxd$' | sed 's/\.pyx$/.so/' | sort) \
    <(builder/bin/python -m zipfile -l dist/*.whl | grep -oE '^sksubrec/[^ ]*[^/ ] ' |
        sed -E 's/ $//; s/\.cpython.*\.so$/.so/' | grep -v '/_cyutility.so$' | sort)

for way in "$@"; do
    case $way in
    wheel) python=python3.14 target=$(echo dist/*.whl) ;;
    sdist) python=python3.14 target=$(echo dist/*.tar.gz) ;;
    git) python=python3.15 target="git+file://$checkout@$commit" ;;
    *) echo "Expected wheel, sdist or git; got $way." >&2 && exit 2 ;;
    esac
    echo "== From $way, with $("$python" --version)"
    "$python" -m venv "$way-env"
    "$way-env/bin/pip" install --quiet --no-compile "$target"
    "$way-env/bin/sksubrec" demo --output "$way.png"
    test -s "$way.png"
done
