import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.processor.api.RecordMetadata;

/** Gives a bad record the headers of the balancer's dead letters. */
final class DeadLetters extends ContextualFixedKeyProcessor<Bytes, Transaction, Transaction> {
    @Override
    public void process(FixedKeyRecord<Bytes, Transaction> record) {
        RecordMetadata origin = context().recordMetadata().orElseThrow();
        record.headers()
                .add("reason", text("bad_json"))
                .add("detail", text("no JSON object with an amount"))
                .add("topic", text(origin.topic()))
                .add("partition", text(origin.partition()))
                .add("offset", text(origin.offset()))
                .add("timestamp", text(record.timestamp()));
        context().forward(record);
    }

    private static byte[] text(Object value) {
        return value.toString().getBytes(UTF_8);
    }
}
