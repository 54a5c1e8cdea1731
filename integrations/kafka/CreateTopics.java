import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;

/** CreateTopics BROKERS NAME...: creates the topics that are missing, with two partitions each. */
public class CreateTopics {
    public static void main(String[] args) throws Exception {
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", args[0]))) {
            var existing = admin.listTopics().names().get();
            var missing = Arrays.stream(args).skip(1).filter(name -> !existing.contains(name));
            var topics = missing.map(name -> new NewTopic(name, Optional.of(2), Optional.empty()));
            admin.createTopics(topics.toList()).all().get();
        }
    }
}
