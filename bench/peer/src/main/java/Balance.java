import static java.nio.charset.StandardCharsets.US_ASCII;

import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Arrays;

/** An account's state as three longs: count, cents and latest time. Its currency follows, if it has one. */
final class Balance {
    private static final int NUMBER_BYTES = 3 * Long.BYTES;

    private Balance() {}

    static byte[] empty() {
        return new byte[NUMBER_BYTES];
    }

    static long cents(byte[] state) {
        return ByteBuffer.wrap(state).getLong(Long.BYTES);
    }

    static byte[] add(byte[] state, long cents, long millis) {
        return add(state, cents, millis, state.length).array();
    }

    static byte[] add(byte[] state, Transaction transaction) {
        return add(state, transaction.cents(), transaction.millis());
    }

    static byte[] add(byte[] state, long cents, long millis, String code) {
        byte[] currency = code.getBytes(US_ASCII);
        if (state.length > NUMBER_BYTES && !Arrays.equals(state, NUMBER_BYTES, state.length, currency, 0, currency.length)) {
            throw new IllegalArgumentException("a second currency: " + code);
        }
        return add(state, cents, millis, NUMBER_BYTES + currency.length).put(currency).array();
    }

    private static ByteBuffer add(byte[] state, long cents, long millis, int size) {
        ByteBuffer old = ByteBuffer.wrap(state);
        return ByteBuffer.allocate(size)
                .putLong(old.getLong() + 1)
                .putLong(old.getLong() + cents)
                .putLong(Math.max(old.getLong(), millis));
    }

    static byte[] render(byte[] state) {
        ByteBuffer s = ByteBuffer.wrap(state);
        String currency = state.length == NUMBER_BYTES
                ? ""
                : ",\"currency\":\"" + new String(state, NUMBER_BYTES, state.length - NUMBER_BYTES, US_ASCII) + "\"";
        return ("{\"count\":" + s.getLong() + ",\"balance\":" + Transaction.money(s.getLong())
                + ",\"time\":\"" + Instant.ofEpochMilli(s.getLong()) + "\"" + currency + "}").getBytes(US_ASCII);
    }
}
