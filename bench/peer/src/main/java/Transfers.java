import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Instant;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Branched;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Deposits and transfers. An id counts once, a transfer needs the funds, and its credit goes through a repartition topic
 * to a second processor on the same store of balances. It keeps no history, and trusts that topic to deliver a credit once.
 */
final class Transfers {
    private static final JsonFactory JSON = new JsonFactory();

    private Transfers() {}

    private enum Kind { UPDATE, CREDIT, DECLINED }

    private record Result(Kind kind, byte[] value) {}

    static void define(StreamsBuilder builder) {
        for (String store : new String[] {"ids", "balances"}) {
            builder.addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(store), Serdes.Bytes(), Serdes.ByteArray())
                    .withCachingEnabled());
        }
        Produced<Bytes, byte[]> bytes = Produced.with(Serdes.Bytes(), Serdes.ByteArray());
        String out = System.getenv("OUT"), declined = System.getenv("GROUP") + "-declined";
        builder.stream(System.getenv("IN"), Consumed.with(Serdes.Bytes(), Serdes.ByteArray()))
                .process(Decide::new, "ids", "balances")
                .split()
                .branch((_, result) -> result.kind() == Kind.UPDATE,
                        Branched.withConsumer(updates -> updates.mapValues(Result::value).to(out, bytes)))
                .branch((_, result) -> result.kind() == Kind.CREDIT,
                        Branched.withConsumer(credits -> credits.mapValues(Result::value)
                                .repartition(Repartitioned.with(Serdes.Bytes(), Serdes.ByteArray())
                                        .withNumberOfPartitions(Integer.parseInt(System.getenv("PARTITIONS"))))
                                .process(Credit::new, "balances")
                                .to(out, bytes)))
                .defaultBranch(Branched.withConsumer(rest -> rest.mapValues(Result::value).to(declined, bytes)));
    }

    private static byte[] move(KeyValueStore<Bytes, byte[]> balances, Bytes account, byte[] state, long cents, long millis) {
        byte[] next = Balance.add(state != null ? state : Balance.empty(), cents, millis);
        balances.put(account, next);
        return Balance.render(next);
    }

    private static byte[] pair(long cents, long millis) {
        return ByteBuffer.allocate(2 * Long.BYTES).putLong(cents).putLong(millis).array();
    }

    private static final class Decide implements Processor<Bytes, byte[], Bytes, Result> {
        private ProcessorContext<Bytes, Result> context;
        private KeyValueStore<Bytes, byte[]> ids, balances;

        @Override
        public void init(ProcessorContext<Bytes, Result> context) {
            this.context = context;
            ids = context.getStateStore("ids");
            balances = context.getStateStore("balances");
        }

        @Override
        public void process(Record<Bytes, byte[]> record) {
            Order order = Order.parse(record.value());
            byte[] account = record.key().get(), receipt = pair(order.cents(), order.millis());
            Bytes id = Bytes.wrap(ByteBuffer.allocate(account.length + 1 + order.id().length).put(account).put((byte) 0).put(order.id()).array());
            if (ids.putIfAbsent(id, receipt) != null) {
                return;
            }
            byte[] state = balances.get(record.key());
            boolean transfer = order.to() != null;
            if (transfer && (state == null || Balance.cents(state) < order.cents())) {
                record.headers().add("reason", "insufficient_funds".getBytes(UTF_8));
                context.forward(record.withValue(new Result(Kind.DECLINED, record.value())));
                return;
            }
            byte[] update = move(balances, record.key(), state, transfer ? -order.cents() : order.cents(), order.millis());
            context.forward(record.withValue(new Result(Kind.UPDATE, update)));
            if (transfer) {
                context.forward(new Record<>(Bytes.wrap(order.to()), new Result(Kind.CREDIT, receipt), record.timestamp()));
            }
        }
    }

    private static final class Credit implements Processor<Bytes, byte[], Bytes, byte[]> {
        private ProcessorContext<Bytes, byte[]> context;
        private KeyValueStore<Bytes, byte[]> balances;

        @Override
        public void init(ProcessorContext<Bytes, byte[]> context) {
            this.context = context;
            balances = context.getStateStore("balances");
        }

        @Override
        public void process(Record<Bytes, byte[]> record) {
            ByteBuffer credit = ByteBuffer.wrap(record.value());
            context.forward(record.withValue(move(balances, record.key(), balances.get(record.key()), credit.getLong(), credit.getLong())));
        }
    }

    /** A transfer, or a deposit if it has no receiver. */
    private record Order(byte[] id, byte[] to, long cents, long millis) {
        static Order parse(byte[] value) {
            byte[] id = null, to = null;
            long cents = 0, millis = 0;
            try (JsonParser json = JSON.createParser(value)) {
                json.nextToken();
                for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
                    json.nextToken();
                    switch (field) {
                        case "id" -> id = json.getText().getBytes(UTF_8);
                        case "to" -> to = json.getText().getBytes(UTF_8);
                        case "amount" -> cents = json.getDecimalValue().movePointRight(2).longValueExact();
                        case "time" -> millis = Instant.parse(json.getText()).toEpochMilli();
                        default -> json.skipChildren();
                    }
                }
            } catch (IOException malformed) {
                throw new UncheckedIOException(malformed);
            }
            return new Order(id, to, cents, millis);
        }
    }
}
