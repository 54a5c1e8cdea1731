import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.time.Instant;

/** A machine has been in a state since some time, or a late reading has shown that it was not. */
record Change(String serial, long since, String state, boolean withdrawn) {
    Change withdraw() {
        return new Change(serial, since, state, true);
    }

    String json() {
        var json = JsonNodeFactory.instance.objectNode();
        json.putObject("machine").put("serial", serial);
        json.put("state", state).put("since", Instant.ofEpochMilli(since).toString());
        return json.put("withdrawn", withdrawn).toString();
    }
}
