import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;

/** A cleaned message. Times are milliseconds since 1970. */
record Reading(String serial, String id, long ts, long received, String state) {
    private static final long FUTURE_LIMIT = Duration.ofMinutes(5).toMillis();
    private static final ObjectMapper JSON = new ObjectMapper();

    /** Returns the message as a reading if it is valid telemetry, and else nothing. */
    static List<Reading> clean(byte[] bytes) {
        JsonNode message;
        try {
            message = JSON.readTree(bytes);
        } catch (IOException notJson) {
            return List.of();
        }
        var meta = message.path("meta");
        var reading = new Reading(
                message.path("device").path("serial").asText(""),
                meta.path("id").asText(""),
                meta.path("ts").asLong(),
                meta.path("received").asLong(),
                message.path("data").path("state").asText("").strip().toUpperCase(Locale.ROOT));
        var type = meta.path("type").asText("").strip();

        var isWhole = !reading.serial.isEmpty() && !reading.id.isEmpty() && meta.path("ts").isNumber();
        var isTelemetry = (type.isEmpty() || type.equalsIgnoreCase("telemetry")) && !reading.state.equals("HEARTBEAT");
        return isWhole && isTelemetry && reading.ts <= reading.received + FUTURE_LIMIT ? List.of(reading) : List.of();
    }
}
