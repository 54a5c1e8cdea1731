import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;

/** Keeps valid telemetry. It runs in the source, so that a broken clock cannot move the watermark. */
public class Clean extends AbstractDeserializationSchema<Reading> {
    private static final long FUTURE_LIMIT = Duration.ofMinutes(5).toMillis();
    private static final ObjectMapper JSON = new ObjectMapper();

    /** Returns null for a message that is to be skipped. */
    @Override
    public Reading deserialize(byte[] bytes) throws IOException {
        var message = JSON.readTree(bytes);
        var meta = message.path("meta");
        var reading = new Reading();
        reading.serial = message.path("device").path("serial").asText("");
        reading.id = meta.path("id").asText("");
        reading.ts = meta.path("ts").asLong();
        reading.received = meta.path("received").asLong();
        reading.state = message.path("data").path("state").asText("").strip().toUpperCase(Locale.ROOT);
        var type = meta.path("type").asText("").strip();

        var isWhole = !reading.serial.isEmpty() && !reading.id.isEmpty() && meta.path("ts").isNumber();
        var isTelemetry = (type.isEmpty() || type.equalsIgnoreCase("telemetry")) && !reading.state.equals("HEARTBEAT");
        return isWhole && isTelemetry && reading.ts <= reading.received + FUTURE_LIMIT ? reading : null;
    }
}
