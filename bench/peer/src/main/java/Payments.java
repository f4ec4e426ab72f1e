import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Instant;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;

/** Balances of payments, where an id counts once for ever: one processor over two RocksDB stores. */
final class Payments extends ContextualFixedKeyProcessor<Bytes, byte[], byte[]> {
    static final String IDS = "ids", BALANCES = "balances";

    private static final JsonFactory JSON = new JsonFactory();

    private KeyValueStore<Bytes, byte[]> ids, balances;

    @Override
    public void init(FixedKeyProcessorContext<Bytes, byte[]> context) {
        super.init(context);
        ids = context.getStateStore(IDS);
        balances = context.getStateStore(BALANCES);
    }

    @Override
    public void process(FixedKeyRecord<Bytes, byte[]> record) {
        Payment payment = Payment.parse(record.value());
        byte[] account = record.key().get();
        Bytes id = Bytes.wrap(ByteBuffer.allocate(account.length + 1 + payment.id.length)
                .put(account).put((byte) 0).put(payment.id).array());
        byte[] receipt = ByteBuffer.allocate(2 * Long.BYTES).putLong(payment.cents).putLong(payment.millis).array();
        if (ids.putIfAbsent(id, receipt) != null) {
            return;
        }
        byte[] stored = balances.get(record.key());
        byte[] state = Balance.add(stored != null ? stored : Balance.empty(), payment.cents, payment.millis, payment.currency);
        balances.put(record.key(), state);
        context().forward(record.withValue(Balance.render(state)));
    }

    private record Payment(byte[] id, long cents, long millis, String currency) {
        static Payment parse(byte[] raw) {
            byte[] id = null;
            long cents = 0, millis = 0;
            String currency = null;
            try (JsonParser json = JSON.createParser(raw)) {
                json.nextToken();
                for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
                    json.nextToken();
                    switch (field) {
                        case "id" -> id = json.getText().getBytes(UTF_8);
                        case "amount" -> cents = Transaction.readCents(json);
                        case "time" -> millis = Instant.parse(json.getText()).toEpochMilli();
                        case "currency" -> currency = json.getText();
                        default -> json.skipChildren();
                    }
                }
            } catch (IOException malformed) {
                throw new UncheckedIOException(malformed);
            }
            return new Payment(id, cents, millis, currency);
        }
    }
}
