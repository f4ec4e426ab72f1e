#!/usr/bin/env bash
# Installs Confluent's Python serializers and Apicurio's schema registry, once, and prints the folder that has them.
# Needs Python 3.15, Java 25 and Maven 3.10.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
registry=io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all # the last one that Maven Central has as a whole program
tools=${XDG_CACHE_HOME:-$HOME/.cache}/bankbalance/serializers-$(cat "$0" "$here/requirements.txt" | cksum | cut -d' ' -f1)

if [[ ! -f $tools/installed ]]; then
  python3 -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Python 3.15 is needed")'
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install -q -r "$here/requirements.txt" >&2
  (cd "$tools" && mvn -B -q dependency:3.11.0:copy -Dartifact="$registry" -DoutputDirectory=. >&2 &&
    tar xzf ./*.tar.gz && rm ./*.tar.gz && mv ./*-runner.jar registry.jar)
  touch "$tools/installed"
fi
echo "$tools"
