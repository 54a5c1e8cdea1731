import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** Reports a state once it has lasted the dwell. Timers put the readings in order, so a change is final. */
public class Debounce extends KeyedProcessFunction<String, Reading, Change> {
    private static final long DWELL = Duration.ofMinutes(2).toMillis();

    /** The latest run of equal states, and the state that was reported last. */
    public static class Run {
        public String state;
        public long since;
        public String reported;
    }

    private transient MapState<Long, List<String>> heldByTime;
    private transient ValueState<Run> latest;

    @Override
    public void open(OpenContext context) {
        var held = new MapStateDescriptor<>("held", Types.LONG, Types.LIST(Types.STRING));
        heldByTime = getRuntimeContext().getMapState(held);
        latest = getRuntimeContext().getState(new ValueStateDescriptor<>("run", Run.class));
    }

    @Override
    public void processElement(Reading reading, Context context, Collector<Change> out) throws Exception {
        if (reading.state.isEmpty()) {
            return;
        }
        var states = heldByTime.get(reading.ts);
        states = states == null ? new ArrayList<>(1) : states;
        states.add(reading.state);
        heldByTime.put(reading.ts, states);
        context.timerService().registerEventTimeTimer(reading.ts);
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Change> out) throws Exception {
        var run = latest.value() == null ? new Run() : latest.value();
        var states = heldByTime.get(time);
        heldByTime.remove(time);
        for (var state : states == null ? List.<String>of() : states) {
            if (!state.equals(run.state)) {
                run.state = state;
                run.since = time;
                context.timerService().registerEventTimeTimer(lastOfDwell(run));
            }
        }
        if (time >= lastOfDwell(run) && !run.state.equals(run.reported)) {
            out.collect(new Change(context.getCurrentKey(), run.since, run.reported, run.state));
            run.reported = run.state;
        }
        latest.update(run);
    }

    /** The last millisecond in which another state would cut the run short. */
    private static long lastOfDwell(Run run) {
        return run.since + DWELL - 1;
    }
}
