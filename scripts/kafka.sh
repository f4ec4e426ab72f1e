#!/usr/bin/env bash
# Runs real Apache Kafka on loopback, from its Maven jars. Needs Java 25 and Maven 3.10.
#
#   kafka.sh start [KEY=VALUE...]   start a new cluster, with extra broker properties, and print its addresses
#   kafka.sh stop                   end it and delete its data
#   kafka.sh kill [NODE]            kill -9 a broker (default: all), keeping its data
#   kafka.sh restart [NODE]         shut a broker down if it runs, and start it on its data
#   kafka.sh java CLASS [ARG...]    run one of Kafka's tools
#   kafka.sh classpath              print the class path, Kafka Streams included
#
#   KAFKA_VERSION   4.4.0; 3.9.1 works too, and 4.1.2, which is the one for restarting a lone broker
#   KAFKA_PORT      9092; node n listens on KAFKA_PORT + 2(n-1), and its controller on the next port
#   KAFKA_BROKERS   1; with 3, topics have replication 3 and a minimum ISR of 2
#   KAFKA_SIZE      full (a 1 GB heap), or small: 384 MB and a quick start, for tests
#   KAFKA_DIR       where data and logs go; by default a temporary folder named after the port
set -euo pipefail

pom=$(cd "$(dirname "$0")" && pwd)/kafka-pom.xml
version=${KAFKA_VERSION:-4.4.0}
port=${KAFKA_PORT:-9092}
brokers=${KAFKA_BROKERS:-1}
dir=${KAFKA_DIR:-${TMPDIR:-/tmp}/bankbalance-kafka-$port}
jars=${XDG_CACHE_HOME:-$HOME/.cache}/bankbalance/kafka-$version-$(cksum <"$pom" | cut -d' ' -f1)
classpath="$jars:$jars/*"
quick_jvm=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)

fail() {
  echo "kafka.sh: $*" >&2
  exit 1
}

# The link appears only once the jars are complete, so several first runs may overlap.
fetch_jars() {
  [[ -e $jars ]] && return
  mkdir -p "$(dirname "$jars")"
  local fresh
  fresh=$(mktemp -d "$jars.XXXXXX")
  mvn -q -B -f "$pom" -Dkafka.version="$version" -DoutputDirectory="$fresh" \
    -DexcludeArtifactIds=slf4j-reload4j enforcer:enforce dependency:copy-dependencies >&2
  echo org.slf4j.simpleLogger.defaultLogLevel=warn >"$fresh/simplelogger.properties"
  ln -sn "$fresh" "$jars" 2>/dev/null || rm -rf "$fresh"
}

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

port_of() { echo $((port + 2 * ($1 - 1))); }

# A process id alone could have been reused since the broker ended.
running() {
  [[ -f $dir/$1/pid && $(ps -ww -o args= -p "$(<"$dir/$1/pid")") == *"$dir/$1/server.properties"* ]]
}

configure() {
  local node=$1 voters="" n
  for n in $(seq "$brokers"); do voters+=",$n@127.0.0.1:$(($(port_of "$n") + 1))"; done
  mkdir "$dir/$node"
  cat >"$dir/$node/server.properties" <<END
node.id=$node
process.roles=broker,controller
listeners=PLAINTEXT://127.0.0.1:$(port_of "$node"),CONTROLLER://127.0.0.1:$(($(port_of "$node") + 1))
controller.listener.names=CONTROLLER
controller.quorum.voters=${voters#,}
log.dirs=$dir/$node/data
default.replication.factor=$brokers
min.insync.replicas=$((brokers / 2 + 1))
offsets.topic.replication.factor=$brokers
offsets.topic.num.partitions=4
transaction.state.log.replication.factor=$brokers
transaction.state.log.min.isr=$((brokers / 2 + 1))
transaction.state.log.num.partitions=4
group.initial.rebalance.delay.ms=0
auto.create.topics.enable=false
log.segment.delete.delay.ms=1000
log.cleaner.dedupe.buffer.size=33554432
END
  printf '%s\n' "${@:2}" >>"$dir/$node/server.properties"
  java "${quick_jvm[@]}" -cp "$classpath" kafka.tools.StorageTool format -t YmFuay1iYWxhbmNlLWRldg \
    -c "$dir/$node/server.properties" >"$dir/$node/log" 2>&1 || fail "$(<"$dir/$node/log")"
}

launch() {
  local jvm=(-Xms1g -Xmx1g)
  [[ ${KAFKA_SIZE:-full} == small ]] && jvm=(-Xmx384m "${quick_jvm[@]}")
  set -m # a process group of its own, so that the broker outlives the terminal's Ctrl-C
  java "${jvm[@]}" -cp "$classpath" kafka.Kafka "$dir/$1/server.properties" >>"$dir/$1/log" 2>&1 </dev/null &
  echo $! >"$dir/$1/pid"
  disown
  set +m
}

await() {
  local deadline=$((SECONDS + 180))
  until listening "$(port_of "$1")"; do
    sleep 0.2
    running "$1" && ((SECONDS < deadline)) || fail "node $1 did not start: $(tail -n 20 "$dir/$1/log")"
  done
}

# A dying JVM loses its command line before it closes its ports, so both are waited for.
signal() {
  running "$2" || return 0
  local pid
  pid=$(<"$dir/$2/pid")
  kill "-$1" "$pid"
  while running "$2" || { kill -0 "$pid" 2>/dev/null && listening "$(port_of "$2")"; }; do sleep 0.1; done
}

start() {
  local node addresses=""
  for node in $(seq "$brokers"); do
    ! listening "$(port_of "$node")" || fail "port $(port_of "$node") is taken: set KAFKA_PORT, or run 'kafka.sh stop'"
    addresses+=",127.0.0.1:$(port_of "$node")"
  done
  mkdir "$dir" || fail "run 'kafka.sh restart' to go on with that data, or 'kafka.sh stop' to delete it"
  seq "$brokers" >"$dir/nodes"
  for node in $(seq "$brokers"); do configure "$node" "$@"; done
  for node in $(seq "$brokers"); do launch "$node"; done
  for node in $(seq "$brokers"); do await "$node"; done
  echo "${addresses#,}"
}

nodes() {
  [[ -f $dir/nodes ]] || fail "no cluster in $dir: run 'kafka.sh start'"
  echo "${1:-$(<"$dir/nodes")}"
}

case ${1:-} in
start)
  fetch_jars
  start "${@:2}"
  ;;
stop)
  [[ -f $dir/nodes ]] || exit 0
  for node in $(nodes); do signal KILL "$node"; done
  rm -rf "$dir"
  ;;
kill)
  chosen=$(nodes "${2:-}")
  for node in $chosen; do signal KILL "$node"; done
  ;;
restart)
  fetch_jars
  chosen=$(nodes "${2:-}")
  for node in $chosen; do signal TERM "$node"; done
  for node in $chosen; do launch "$node"; done
  for node in $chosen; do await "$node"; done
  ;;
java)
  fetch_jars
  exec java "${quick_jvm[@]}" -cp "$classpath" "${@:2}"
  ;;
classpath)
  fetch_jars
  echo "$classpath"
  ;;
*)
  sed -n '2,/^set /s/^# \{0,1\}//p' "$0" >&2
  exit 2
  ;;
esac
