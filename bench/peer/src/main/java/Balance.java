import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Instant;

/** An account's state as three longs: count, cents and latest time. */
final class Balance {
    private Balance() {}

    static byte[] empty() {
        return new byte[3 * Long.BYTES];
    }

    static byte[] add(byte[] state, Transaction transaction) {
        ByteBuffer old = ByteBuffer.wrap(state);
        return ByteBuffer.allocate(state.length)
                .putLong(old.getLong() + 1)
                .putLong(old.getLong() + transaction.cents())
                .putLong(Math.max(old.getLong(), transaction.millis()))
                .array();
    }

    static byte[] render(byte[] state) {
        ByteBuffer s = ByteBuffer.wrap(state);
        return ("{\"count\":" + s.getLong() + ",\"balance\":" + Transaction.money(s.getLong())
                + ",\"time\":\"" + Instant.ofEpochMilli(s.getLong()) + "\"}").getBytes(StandardCharsets.US_ASCII);
    }
}
