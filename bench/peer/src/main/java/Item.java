import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.kafka.common.utils.Bytes;

/** An amount, and the group whose sum it goes into. */
record Item(Bytes group, long cents) {
    private static final JsonFactory JSON = new JsonFactory();

    static Item parse(byte[] raw) {
        Bytes group = null;
        long cents = 0;
        try (JsonParser json = JSON.createParser(raw)) {
            json.nextToken();
            for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
                json.nextToken();
                switch (field) {
                    case "group" -> group = Bytes.wrap(json.getText().getBytes(UTF_8));
                    case "amount" -> cents = Transaction.readCents(json);
                    default -> json.skipChildren();
                }
            }
        } catch (IOException malformed) {
            throw new UncheckedIOException(malformed);
        }
        return new Item(group, cents);
    }
}
