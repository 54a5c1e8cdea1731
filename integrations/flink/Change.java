import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.nio.charset.StandardCharsets;

/** A machine has gone from one state to another. Its first state comes from none. */
public record Change(String serial, long since, String from, String to) {
    byte[] key() {
        return serial.getBytes(StandardCharsets.UTF_8);
    }

    byte[] json() {
        var json = JsonNodeFactory.instance.objectNode().put("machine", serial).put("since", since);
        json.putObject("state").put("from", from).put("to", to);
        return json.toString().getBytes(StandardCharsets.UTF_8);
    }
}
