#!/usr/bin/env bash
# Test the package at both ends of what it supports. It is built from its sdist and installed in
#   oldest: Python 3.14, and exactly the lower bounds in pyproject.toml, those of the build included;
#   newest: Python 3.15, and the latest releases, without the extra "pretrained".
# Each also opens the models that the other saves.
#
# Arguments go to pytest, in place of the fast part below: `tools/check_versions.sh tests` runs all.
# Needs python3.14 and python3.15 on the PATH. The environments stay in build/versions.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/versions
# Modules are compiled as they are first imported, and not all of them at install.
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

if (($# == 0)); then
    set -- tests/{core,datasets,features,kernels,plot,recognition} tests/workflow/test_{saved_outputs,train}.py \
        tests/subcategories/test_relevance_classifier.py \
        tests/test_{common_estimators,composition,metrics,model_selection,saved_models}.py
fi

rm -rf "$work"
mkdir -p "$work"
python3.14 - >"$work/oldest.txt" <<'END'
import tomllib

with open("pyproject.toml", "rb") as file:
    settings = tomllib.load(file)
project, extras = settings["project"], settings["project"]["optional-dependencies"]
bounded = settings["build-system"]["requires"] + project["dependencies"]
for requirement in bounded + extras["dask"] + extras["plot"] + extras["pretrained"]:
    name, bound = requirement.split(">=")
    print(f"{name}=={bound}")
END

install() { "$work/$1/bin/pip" install --quiet --no-compile "${@:2}"; }

python3.14 -m venv "$work/oldest"
install oldest --only-binary :all: --no-binary PyMaxflow --requirement "$work/oldest.txt" build
"$work/oldest/bin/python" -m build --sdist --no-isolation --outdir "$work" >"$work/sdist.log"
sdist=$(echo "$work"/*.tar.gz)
install oldest --no-build-isolation --requirement "$work/oldest.txt" "${sdist}[test]"
python3.15 -m venv "$work/newest"
# Until scikit-image releases a wheel for this Python, its release candidate saves compiling it.
install newest --only-binary scikit-image "${sdist}[test]"

# Without the package's own folder beside them, the tests can only import what was installed.
mkdir "$work/source"
cd "$work/source"
tar -xzf "$sdist" --strip-components=1
rm -r sksubrec sksubrec.egg-info
"$work/oldest/bin/python" tools/save_models.py "$work/oldest-models"
"$work/newest/bin/python" tools/save_models.py "$work/newest-models" --without pretrained

status=0
for pair in oldest:newest newest:oldest; do
    own=${pair%:*} other=${pair#*:}
    echo "== $own: $("$work/$own/bin/pip" freeze | grep -E '^(numpy|scikit|scipy)' | xargs)"
    SKSUBREC_SAVED_MODELS=$work/$other-models "$work/$own/bin/pytest" --quiet "$@" || status=1
done
exit $status
