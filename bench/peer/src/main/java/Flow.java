import java.nio.ByteBuffer;
import java.time.Instant;

/** A window's state as three longs: count, cents in and cents out. */
final class Flow {
    private Flow() {}

    static byte[] empty() {
        return new byte[3 * Long.BYTES];
    }

    static byte[] add(byte[] state, Transaction transaction) {
        ByteBuffer old = ByteBuffer.wrap(state);
        return ByteBuffer.allocate(state.length)
                .putLong(old.getLong() + 1)
                .putLong(old.getLong() + Math.max(transaction.cents(), 0))
                .putLong(old.getLong() + Math.max(-transaction.cents(), 0))
                .array();
    }

    static String render(long startMillis, byte[] state) {
        ByteBuffer s = ByteBuffer.wrap(state);
        long count = s.getLong(), in = s.getLong(), out = s.getLong();
        Instant start = Instant.ofEpochMilli(startMillis);
        return "{\"start\":\"" + start + "\",\"end\":\"" + start.plus(Jobs.WINDOW) + "\",\"count\":" + count
                + ",\"balance\":" + Transaction.money(in - out) + ",\"in\":" + Transaction.money(in)
                + ",\"out\":" + Transaction.money(out) + "}";
    }
}
