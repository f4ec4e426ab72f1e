#!/usr/bin/env bash
# Runs the Kafka Streams peer, building it first if its source changed. Needs Java 25 and Maven 3.10.
#   BROKERS=127.0.0.1:9092 IN=in OUT=out GROUP=app STATE=/tmp/state run.sh [setting=value ...]
#   run.sh build
# Peer.java lists the other variables. The script becomes the JVM, so signals reach it.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
book=$here/../../internal/testkit/book
version=$(cat "$here/pom.xml" "$here"/src/main/java/*.java "$book"/event.{avsc,proto} | cksum | cut -d' ' -f1)
build=${XDG_CACHE_HOME:-$HOME/.cache}/bank-balance/peer-$version

mkdir -p "$build"
(
  flock 9
  if [[ ! -f $build/built ]]; then
    cp -r "$here/pom.xml" "$here/src" "$build"
    mkdir -p "$build"/src/main/{resources,protobuf}
    cp "$book/event.avsc" "$build/src/main/resources"
    cp "$book/event.proto" "$build/src/main/protobuf"
    mvn -B -q -f "$build/pom.xml" enforcer:enforce compile dependency:copy-dependencies >&2
    touch "$build/built"
  fi
) 9>"$build/lock"

[[ ${1:-} == build ]] && exit
exec java -Xmx1g -XX:+UseParallelGC -cp "$build/target/classes:$build/target/dependency/*" Peer "$@"
