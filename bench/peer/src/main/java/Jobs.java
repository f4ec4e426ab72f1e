import static java.nio.charset.StandardCharsets.US_ASCII;

import java.time.Duration;
import java.util.List;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.ValueJoiner;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;

/** The topologies. Each does no more than its workload needs: only "screened" looks for bad records. */
final class Jobs {
    static final String WINDOW_STORE = "windows";
    static final Duration WINDOW = Duration.ofHours(1);

    private static final String IN = System.getenv("IN");
    private static final String OUT = System.getenv("OUT");
    private static final Consumed<Bytes, byte[]> FROM_BYTES = Consumed.with(Serdes.Bytes(), Serdes.ByteArray());
    private static final Produced<Bytes, byte[]> TO_BYTES = Produced.with(Serdes.Bytes(), Serdes.ByteArray());
    private static final Consumed<Bytes, Transaction> FROM_JSON = Consumed.with(Serdes.Bytes(), Transaction.SERDE);
    private static final ValueJoiner<String, String, String> ROW = (l, r) -> (l == null ? "" : l) + "-" + (r == null ? "" : r);

    private Jobs() {}

    static void define(String job, StreamsBuilder builder) {
        switch (job) {
            case "balance" -> balance(builder.stream(IN, FROM_JSON));
            case "repartitioned" -> balance(builder.stream(IN, FROM_JSON)
                    .repartition(Repartitioned.with(Serdes.Bytes(), Transaction.SERDE)));
            case "screened" -> screened(builder.stream(IN, FROM_JSON));
            case "events" -> events(builder, System.getenv("EVENTS"));
            case "transfers" -> Transfers.define(builder);
            case "payments" -> payments(builder);
            case "sum" -> sum(builder);
            case "lookup" -> lookup(builder);
            case "windows" -> windows(builder);
            case "filter" -> builder.stream(IN, FROM_BYTES).filter((key, value) -> value.length >= 5).to(OUT, TO_BYTES);
            case "count" -> count(builder);
            case "join" -> join(builder, System.getenv("JOIN"));
            default -> throw new IllegalArgumentException("unknown JOB " + job);
        }
    }

    private static void balance(KStream<Bytes, Transaction> transactions) {
        Materialized<Bytes, byte[], KeyValueStore<Bytes, byte[]>> store = Materialized.with(Serdes.Bytes(), Serdes.ByteArray());
        transactions.groupByKey()
                .aggregate(Balance::empty, (key, transaction, state) -> Balance.add(state, transaction),
                        "latest".equals(System.getenv("EMIT")) ? store : store.withCachingDisabled())
                .toStream()
                .mapValues(Balance::render)
                .to(OUT, TO_BYTES);
    }

    /** The key is the account, so nothing is repartitioned. */
    private static void events(StreamsBuilder builder, String format) {
        builder.stream(IN, Consumed.with(Serdes.Bytes(), Event.serde(format)))
                .filter((key, event) -> event.posted())
                .groupByKey()
                .aggregate(Balance::empty, (key, event, state) -> Balance.add(state, event.cents(), event.millis(), event.currency()),
                        Materialized.<Bytes, byte[], KeyValueStore<Bytes, byte[]>>with(Serdes.Bytes(), Serdes.ByteArray())
                                .withCachingDisabled())
                .toStream()
                .mapValues(Balance::render)
                .to(OUT, TO_BYTES);
    }

    private static void payments(StreamsBuilder builder) {
        for (String name : List.of(Payments.IDS, Payments.BALANCES)) {
            builder.addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(name), Serdes.Bytes(), Serdes.ByteArray()));
        }
        builder.stream(IN, FROM_BYTES).processValues(Payments::new, Payments.IDS, Payments.BALANCES).to(OUT, TO_BYTES);
    }

    private static void screened(KStream<Bytes, Transaction> records) {
        records.filterNot((key, transaction) -> transaction.valid())
                .processValues(DeadLetters::new)
                .to(System.getenv("GROUP") + "-dead-letters", Produced.with(Serdes.Bytes(), Transaction.SERDE));
        balance(records.filter((key, transaction) -> transaction.valid()));
    }

    /** Windows are only queried, so their store is cached and logs one update per commit. */
    private static void windows(StreamsBuilder builder) {
        KStream<Bytes, Transaction> transactions = builder.stream(IN,
                FROM_JSON.withTimestampExtractor((record, partitionTime) -> ((Transaction) record.value()).millis()));
        balance(transactions);
        transactions.groupByKey()
                .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, Duration.ofDays(30)))
                .aggregate(Flow::empty, (key, transaction, state) -> Flow.add(state, transaction),
                        Materialized.<Bytes, byte[], WindowStore<Bytes, byte[]>>as(WINDOW_STORE)
                                .withKeySerde(Serdes.Bytes()).withValueSerde(Serdes.ByteArray()));
    }

    private static void count(StreamsBuilder builder) {
        builder.stream(IN, FROM_BYTES)
                .groupBy((key, value) -> Bytes.wrap(value), Grouped.with(Serdes.Bytes(), Serdes.ByteArray()))
                .count(Materialized.<Bytes, Long, KeyValueStore<Bytes, byte[]>>with(Serdes.Bytes(), Serdes.Long())
                        .withCachingDisabled())
                .toStream()
                .mapValues(count -> Long.toString(count).getBytes(US_ASCII))
                .to(OUT, TO_BYTES);
    }

    private static void sum(StreamsBuilder builder) {
        builder.stream(IN, FROM_BYTES)
                .mapValues(Item::parse)
                .map((key, item) -> KeyValue.pair(item.group(), item.cents()))
                .groupByKey(Grouped.with(Serdes.Bytes(), Serdes.Long()))
                .reduce(Long::sum, Materialized.<Bytes, Long, KeyValueStore<Bytes, byte[]>>with(Serdes.Bytes(), Serdes.Long())
                        .withCachingDisabled())
                .toStream()
                .mapValues(cents -> Transaction.money(cents).getBytes(US_ASCII))
                .to(OUT, TO_BYTES);
    }

    /** The table's changes write nothing, so its store may be cached. */
    private static void lookup(StreamsBuilder builder) {
        Consumed<Bytes, String> text = Consumed.with(Serdes.Bytes(), Serdes.String());
        builder.stream(IN, text)
                .leftJoin(builder.table(System.getenv("RIGHT"), text), ROW)
                .to(OUT, Produced.with(Serdes.Bytes(), Serdes.String()));
    }

    private static void join(StreamsBuilder builder, String type) {
        KTable<Bytes, String> left = table(builder, IN), right = table(builder, System.getenv("RIGHT"));
        KTable<Bytes, String> joined = switch (type) {
            case "inner" -> left.join(right, ROW);
            case "left" -> left.leftJoin(right, ROW);
            case "outer" -> left.outerJoin(right, ROW);
            default -> throw new IllegalArgumentException("unknown JOIN " + type);
        };
        joined.toStream().to(OUT, Produced.with(Serdes.Bytes(), Serdes.String()));
    }

    private static KTable<Bytes, String> table(StreamsBuilder builder, String topic) {
        return builder.table(topic, Consumed.with(Serdes.Bytes(), Serdes.String()),
                Materialized.<Bytes, String, KeyValueStore<Bytes, byte[]>>with(Serdes.Bytes(), Serdes.String())
                        .withCachingDisabled());
    }
}
