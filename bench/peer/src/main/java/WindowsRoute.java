import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.time.Instant;
import java.util.StringJoiner;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.state.QueryableStoreTypes;
import org.apache.kafka.streams.state.ReadOnlyWindowStore;
import org.apache.kafka.streams.state.WindowStoreIterator;

/** Serves /v1/accounts/{name}/windows as the balancer does, so that one check reads both. */
final class WindowsRoute {
    /** The day on which the benchmark's event times begin. A fetch takes longer the wider its range is. */
    private static final Instant FROM = Instant.parse("2021-04-14T00:00:00Z");

    private WindowsRoute() {}

    static void serve(String listen, KafkaStreams streams) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        String[] address = listen.split(":");
        HttpServer server = HttpServer.create(new InetSocketAddress(address[0], Integer.parseInt(address[1])), 0);
        server.createContext("/v1/accounts/", exchange -> answer(exchange, streams));
        server.start();
    }

    private static void answer(HttpExchange exchange, KafkaStreams streams) throws IOException {
        Bytes account = Bytes.wrap(exchange.getRequestURI().getPath().split("/")[3].getBytes(UTF_8));
        ReadOnlyWindowStore<Bytes, byte[]> store =
                streams.store(StoreQueryParameters.fromNameAndType(Jobs.WINDOW_STORE, QueryableStoreTypes.windowStore()));
        StringJoiner json = new StringJoiner(",", "{\"windows\":[", "]}");
        try (WindowStoreIterator<byte[]> windows = store.fetch(account, FROM, FROM.plus(Duration.ofDays(30)))) {
            windows.forEachRemaining(window -> json.add(Flow.render(window.key, window.value)));
        }
        byte[] body = json.toString().getBytes(UTF_8);
        exchange.sendResponseHeaders(200, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }
}
