import java.io.IOException;
import java.util.Properties;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;

/**
 * The balancer's jobs on Kafka Streams with exactly-once, tuned as its users would tune them:
 * binary state, a streaming JSON parser, large batches and a thread per core.
 *
 * <p>It reads BROKERS, IN, OUT, GROUP and STATE from the environment. JOB picks a topology of
 * {@link Jobs} (balance by default), and EMIT=latest lets the balance job skip updates. A join also
 * reads RIGHT and JOIN, the windows job LISTEN, and the events job EVENTS.
 * Arguments of the form key=value override settings.
 */
public final class Peer {
    private Peer() {}

    public static void main(String[] args) throws IOException {
        String job = System.getenv().getOrDefault("JOB", "balance");
        StreamsBuilder builder = new StreamsBuilder();
        Jobs.define(job, builder);

        KafkaStreams streams = new KafkaStreams(builder.build(), settings(args));
        streams.setUncaughtExceptionHandler(error -> {
            error.printStackTrace();
            return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
        });
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
        if (job.equals("windows")) {
            WindowsRoute.serve(System.getenv("LISTEN"), streams);
        }
    }

    private static Properties settings(String[] overrides) {
        Properties p = new Properties();
        p.put("application.id", System.getenv("GROUP"));
        p.put("bootstrap.servers", System.getenv("BROKERS"));
        p.put("state.dir", System.getenv("STATE"));
        p.put("processing.guarantee", "exactly_once_v2");
        // Only stores that may skip updates use the cache.
        p.put("statestore.cache.max.bytes", "268435456");
        p.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
        p.put("producer.batch.size", "262144");
        p.put("consumer.max.poll.records", "10000");
        p.put("consumer.session.timeout.ms", "10000");
        // A fixed member name lets a restart rejoin at once instead of waiting out the session.
        p.put("consumer.group.instance.id", "peer-" + Integer.toHexString(System.getenv("STATE").hashCode()));
        for (String override : overrides) {
            String[] pair = override.split("=", 2);
            p.put(pair[0], pair[1]);
        }
        return p;
    }
}
