import java.time.Duration;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** Drops copies and late readings. An id is forgotten once a copy of it would be late anyway. */
public class Deduplicate extends KeyedProcessFunction<String, Reading, Reading> {
    private static final long LOOKBACK = Duration.ofHours(6).toMillis();
    private static final long SWEEP_EVERY = Duration.ofMinutes(5).toMillis();

    private transient MapState<String, Reading> keptById;

    @Override
    public void open(OpenContext context) {
        keptById = getRuntimeContext().getMapState(new MapStateDescriptor<>("kept", String.class, Reading.class));
    }

    @Override
    public void processElement(Reading reading, Context context, Collector<Reading> out) throws Exception {
        if (reading.ts <= context.timerService().currentWatermark()) {
            return;
        }
        var kept = keptById.get(reading.id);
        if (kept == null || reading.received - kept.received > LOOKBACK) {
            keptById.put(reading.id, reading);
            context.timerService().registerEventTimeTimer((reading.ts / SWEEP_EVERY + 1) * SWEEP_EVERY);
            out.collect(reading);
        }
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Reading> out) throws Exception {
        for (var kept = keptById.iterator(); kept.hasNext(); ) {
            if (kept.next().getValue().ts <= time) {
                kept.remove();
            }
        }
    }
}
