import bank.Payment;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.time.Instant;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/**
 * A payment system's event, read with Jackson, Avro's library, or Protobuf's generated classes. The schemas are built in,
 * which spares it the lookup that a registry's deserializer makes for each record.
 */
record Event(boolean posted, long cents, long millis, String currency) {
    private static final int FRAMING_BYTES = 5;
    private static final JsonFactory JSON = new JsonFactory();
    private static final GenericDatumReader<GenericRecord> AVRO = new GenericDatumReader<>(avroSchema());
    private static final ThreadLocal<BinaryDecoder> AVRO_DECODER =
            ThreadLocal.withInitial(() -> DecoderFactory.get().binaryDecoder(new byte[0], null));

    private interface Parser {
        Event parse(byte[] raw) throws IOException;
    }

    static Serde<Event> serde(String format) {
        Parser parser = switch (format) {
            case "json" -> Event::fromJson;
            case "avro" -> Event::fromAvro;
            case "protobuf" -> Event::fromProtobuf;
            default -> throw new IllegalArgumentException("unknown EVENTS " + format);
        };
        return Serdes.serdeFrom((_, _) -> {
            throw new UnsupportedOperationException("events are only read");
        }, (_, raw) -> {
            try {
                return parser.parse(raw);
            } catch (IOException malformed) {
                throw new UncheckedIOException(malformed);
            }
        });
    }

    private static Event of(String status, String direction, long minor, long millis, String currency) {
        long cents = switch (direction) {
            case "CREDIT" -> minor;
            case "DEBIT" -> -minor;
            default -> throw new IllegalArgumentException("unknown direction " + direction);
        };
        return new Event(status.equals("POSTED"), cents, millis, currency);
    }

    private static Event fromJson(byte[] raw) throws IOException {
        String status = null, direction = null, currency = null;
        long minor = 0, millis = 0;
        try (JsonParser json = JSON.createParser(raw)) {
            json.nextToken();
            for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
                json.nextToken();
                switch (field) {
                    case "status" -> status = json.getText();
                    case "direction" -> direction = json.getText();
                    case "currency" -> currency = json.getText();
                    case "amount_minor" -> minor = json.getLongValue();
                    case "occurred_at" -> millis = Instant.parse(json.getText()).toEpochMilli();
                    default -> json.skipChildren();
                }
            }
        }
        return of(status, direction, minor, millis, currency);
    }

    private static Event fromAvro(byte[] raw) throws IOException {
        GenericRecord r = AVRO.read(null,
                DecoderFactory.get().binaryDecoder(raw, FRAMING_BYTES, raw.length - FRAMING_BYTES, AVRO_DECODER.get()));
        return of(r.get("status").toString(), r.get("direction").toString(), (Long) r.get("amount_minor"),
                (Long) r.get("occurred_at"), r.get("currency").toString());
    }

    private static Event fromProtobuf(byte[] raw) throws IOException {
        int start = FRAMING_BYTES + 1; // and the message's index
        Payment p = Payment.parser().parseFrom(raw, start, raw.length - start);
        long millis = p.getOccurredAt().getSeconds() * 1000 + p.getOccurredAt().getNanos() / 1_000_000;
        return of(p.getStatus().name(), p.getDirection().name(), p.getAmountMinor(), millis, p.getCurrency());
    }

    private static Schema avroSchema() {
        try (InputStream text = Event.class.getResourceAsStream("/event.avsc")) {
            return new Schema.Parser().parse(text);
        } catch (IOException missing) {
            throw new UncheckedIOException(missing);
        }
    }
}
