import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Job BROKERS CHECKPOINTS: turns machines' readings into their changes of state, in event time. */
public class Job {
    static final Duration WATERMARK = Duration.ofMinutes(10);

    public static void main(String[] args) throws Exception {
        var config = new Configuration();
        config.setString("rest.bind-address", "127.0.0.1");
        config.setString("jobmanager.bind-host", "127.0.0.1");
        config.setString("taskmanager.bind-host", "127.0.0.1");
        config.setString("pipeline.object-reuse", "true");
        // The source commits its offsets at each checkpoint, after the sink has flushed.
        config.setString("execution.checkpointing.interval", "500 ms");
        config.setString("execution.checkpointing.dir", "file://" + args[1]);
        var env = StreamExecutionEnvironment.getExecutionEnvironment(config).setParallelism(2);

        var source = KafkaSource.<Reading>builder()
                .setBootstrapServers(args[0])
                .setTopics("flink-readings")
                .setGroupId("flink")
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setValueOnlyDeserializer(new Clean())
                .build();
        var watermarks = WatermarkStrategy.<Reading>forBoundedOutOfOrderness(WATERMARK)
                .withTimestampAssigner((reading, recordTime) -> reading.ts);
        var sink = KafkaSink.<Change>builder()
                .setBootstrapServers(args[0])
                .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE)
                .setRecordSerializer((change, context, time) ->
                        new ProducerRecord<>("flink-changes", change.key(), change.json()))
                .build();

        env.fromSource(source, watermarks, "readings")
                .keyBy(reading -> reading.serial)
                .process(new Deduplicate())
                .keyBy(reading -> reading.serial)
                .process(new Debounce())
                .sinkTo(sink);
        env.execute("machine states");
    }
}
