import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;

/** Drops a reading whose id was kept within the lookback. The window store expires old ids. */
class Deduplicate extends ContextualFixedKeyProcessor<String, Reading, Reading> {
    static final String IDS = "received-by-id";
    private static final Duration LOOKBACK = Duration.ofHours(6);

    static StoreBuilder<?> store() {
        var store = Stores.persistentWindowStore(IDS, LOOKBACK, LOOKBACK, false);
        return Stores.windowStoreBuilder(store, Serdes.String(), Serdes.Long());
    }

    @Override
    public void process(FixedKeyRecord<String, Reading> record) {
        WindowStore<String, Long> ids = context().getStateStore(IDS);
        var reading = record.value();
        var key = reading.serial() + '\0' + reading.id();
        var now = context().currentSystemTimeMs();
        try (var kept = ids.fetch(key, now - LOOKBACK.toMillis(), now)) {
            while (kept.hasNext()) {
                if (reading.received() - kept.next().value <= LOOKBACK.toMillis()) {
                    return;
                }
            }
        }
        ids.put(key, reading.received(), now);
        context().forward(record);
    }
}
