import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/** Reports each change as soon as it has settled, and corrects itself when a reading comes late. */
class Debounce extends ContextualFixedKeyProcessor<String, Reading, Change> {
    static final String HISTORY = "state-by-machine-and-time";
    static final String RUNS = "run-by-machine";
    private static final HexFormat HEX = HexFormat.of();

    private KeyValueStore<String, String> history;
    private KeyValueStore<String, String> runs;

    static List<StoreBuilder<?>> stores() {
        return List.of(store(HISTORY), store(RUNS).withCachingEnabled());
    }

    private static StoreBuilder<?> store(String name) {
        return Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(name), Serdes.String(), Serdes.String());
    }

    @Override
    public void init(FixedKeyProcessorContext<String, Change> context) {
        super.init(context);
        history = context.getStateStore(HISTORY);
        runs = context.getStateStore(RUNS);
    }

    @Override
    public void process(FixedKeyRecord<String, Reading> record) {
        var reading = record.value();
        if (reading.state().isEmpty()) {
            return;
        }
        var serial = reading.serial();
        var key = key(serial, reading.ts(), context().recordMetadata().orElseThrow().offset());
        var run = Run.decode(runs.get(serial));
        var told = new ArrayList<Change>();
        var changes = new ArrayList<Change>();
        if (reading.ts() >= run.newest()) {
            history.put(key, reading.state());
            run = run.next(reading.ts(), reading.state(), settled -> changes.add(change(serial, settled)));
        } else if (reading.state().equals(stateBefore(serial, key))) {
            // Most late readings fall inside a run of their own state, and change nothing.
            history.put(key, reading.state());
        } else {
            replay(serial, told);
            history.put(key, reading.state());
            run = replay(serial, changes);
        }
        runs.put(serial, run.encode());
        told.stream().filter(it -> !changes.contains(it)).forEach(it -> context().forward(record.withValue(it.withdraw())));
        changes.stream().filter(it -> !told.contains(it)).forEach(it -> context().forward(record.withValue(it)));
    }

    private String stateBefore(String serial, String key) {
        try (var earlier = history.reverseRange(key(serial, Long.MIN_VALUE, 0), key)) {
            return earlier.hasNext() ? earlier.next().value : "";
        }
    }

    /** Adds the changes of the machine's whole history, and returns its latest run. */
    private Run replay(String serial, List<Change> changes) {
        var run = Run.NONE;
        try (var readings = history.range(key(serial, Long.MIN_VALUE, 0), key(serial, Long.MAX_VALUE, 0))) {
            while (readings.hasNext()) {
                var reading = readings.next();
                var from = serial.length() + 1;
                var ts = HexFormat.fromHexDigitsToLong(reading.key, from, from + 16) + Long.MIN_VALUE;
                run = run.next(ts, reading.value, settled -> changes.add(change(serial, settled)));
            }
        }
        return run;
    }

    /** The store sorts these by machine, then by time, then by order of delivery. */
    private static String key(String serial, long ts, long offset) {
        return serial + '\0' + HEX.toHexDigits(ts - Long.MIN_VALUE) + HEX.toHexDigits(offset);
    }

    private static Change change(String serial, Run run) {
        return new Change(serial, run.since(), run.state(), false);
    }
}
