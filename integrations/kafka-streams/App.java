import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/** App BROKERS STATE_FOLDER COMMIT_MS: turns machines' readings, keyed by machine, into their changes of state. */
public class App {
    public static void main(String[] args) {
        var builder = new StreamsBuilder();
        builder.addStateStore(Deduplicate.store());
        Debounce.stores().forEach(builder::addStateStore);
        builder.stream("streams-readings", Consumed.with(Serdes.String(), Serdes.ByteArray()))
                .flatMapValues(Reading::clean)
                .processValues(Deduplicate::new, Deduplicate.IDS)
                .processValues(Debounce::new, Debounce.HISTORY, Debounce.RUNS)
                .mapValues(Change::json)
                .to("streams-changes", Produced.with(Serdes.String(), Serdes.String()));

        var config = new Properties();
        config.put(StreamsConfig.APPLICATION_ID_CONFIG, "streams");
        config.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, args[0]);
        config.put(StreamsConfig.STATE_DIR_CONFIG, args[1]);
        config.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, args[2]);
        config.put(StreamsConfig.NUM_STREAM_THREADS_CONFIG, 2);
        var streams = new KafkaStreams(builder.build(), config);
        streams.setStateListener((state, before) -> System.out.println(state));
        var closing = new KafkaStreams.CloseOptions().leaveGroup(true).timeout(Duration.ofSeconds(10));
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(closing)));
        streams.start();
    }
}
