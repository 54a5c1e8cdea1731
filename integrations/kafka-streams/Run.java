import java.time.Duration;
import java.util.function.Consumer;

/** A machine's latest run of equal states, its newest reading's time, and the state that was reported last. */
record Run(String state, long since, long newest, String reported) {
    static final Run NONE = new Run("", 0, Long.MIN_VALUE, "");
    private static final long DWELL = Duration.ofMinutes(2).toMillis();

    /** Takes the next reading in time. The run is reported once a reading shows that it has lasted the dwell. */
    Run next(long ts, String read, Consumer<Run> report) {
        var hasSettled = !state.equals(reported) && ts - since >= DWELL;
        if (hasSettled) {
            report.accept(this);
        }
        return new Run(read, read.equals(state) ? since : ts, ts, hasSettled ? state : reported);
    }

    String encode() {
        return state + '\0' + since + '\0' + newest + '\0' + reported;
    }

    static Run decode(String text) {
        if (text == null) {
            return NONE;
        }
        var fields = text.split("\0", -1);
        return new Run(fields[0], Long.parseLong(fields[1]), Long.parseLong(fields[2]), fields[3]);
    }
}
