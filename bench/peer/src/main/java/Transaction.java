import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Instant;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** A bank transaction, parsed once, with the bytes that it came as. */
record Transaction(byte[] raw, boolean valid, long cents, long millis) {
    static final Serde<Transaction> SERDE =
            Serdes.serdeFrom((topic, transaction) -> transaction.raw(), (topic, raw) -> parse(raw));

    private static final JsonFactory JSON = new JsonFactory();

    private static Transaction parse(byte[] raw) {
        Long cents = null;
        long millis = 0;
        try (JsonParser json = JSON.createParser(raw)) {
            json.nextToken();
            for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
                json.nextToken();
                switch (field) {
                    case "amount" -> cents = readCents(json);
                    case "time" -> millis = Instant.parse(json.getText()).toEpochMilli();
                    default -> json.skipChildren();
                }
            }
        } catch (IOException malformed) {
            cents = null;
        }
        return new Transaction(raw, cents != null, cents == null ? 0 : cents, millis);
    }

    static Long readCents(JsonParser json) throws IOException {
        if (json.currentToken() == JsonToken.VALUE_NUMBER_INT) {
            return json.getLongValue() * 100;
        }
        return json.currentToken().isNumeric() ? json.getDecimalValue().movePointRight(2).longValueExact() : null;
    }

    /** Spells cents as a decimal without trailing zeros. */
    static String money(long cents) {
        return cents % 100 == 0
                ? Long.toString(cents / 100)
                : BigDecimal.valueOf(cents, 2).stripTrailingZeros().toPlainString();
    }
}
