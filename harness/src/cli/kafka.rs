//! The flags about Kafka. Every build has them, so that one without Kafka can say what it lacks.

use std::path::PathBuf;

use dwellbench_engine::client::Peer;
use dwellbench_targets::MAX_PARTITIONS;

use crate::error::Result;
use crate::scenario::Count;

/// How every command of the process reaches Kafka.
#[derive(Debug, clap::Args)]
pub struct ClientArgs {
    /// Properties for librdkafka, such as those of SASL and TLS, one NAME=VALUE to a line
    #[arg(long, value_name = "FILE", global = true, help_heading = "Kafka")]
    pub kafka_properties: Option<PathBuf>,
    #[arg(
        help = "The brokers are Event Hubs or Eventstream; sign in with DWELLBENCH_CONNECTION_STRING"
    )]
    #[arg(long, global = true, help_heading = "Kafka")]
    pub event_hubs: bool,
    /// Start the brokers of a kafka:// target with this, such as integrations/kafka/kafka.sh
    #[arg(long, value_name = "PROGRAM", global = true, help_heading = "Kafka")]
    pub kafka_start: Option<PathBuf>,
}

impl ClientArgs {
    /// Reads them for the whole process.
    pub fn install(self) -> Result<()> {
        #[cfg(feature = "kafka")]
        {
            let Self { kafka_properties: properties, event_hubs, kafka_start: start } = self;
            let settings = dwellbench_targets::kafka::Settings { properties, event_hubs, start };
            Ok(dwellbench_targets::kafka::install(settings)?)
        }
        #[cfg(not(feature = "kafka"))]
        if self.event_hubs || self.kafka_properties.is_some() || self.kafka_start.is_some() {
            Err(crate::error::Error::input(dwellbench_targets::NO_KAFKA))
        } else {
            Ok(())
        }
    }
}

/// What makes an engine a node of a consumer group.
#[derive(Debug, clap::Args)]
pub struct NodeArgs {
    /// Take the rows from a topic on these brokers, as one node of a consumer group
    #[arg(long, value_name = "HOST:PORT,...", help_heading = "Kafka")]
    #[arg(requires_all = ["topic", "group"], conflicts_with_all = ["data_dir", "discard"])]
    pub kafka: Option<String>,
    /// The topic, which is the raw log
    #[arg(long, value_name = "NAME", help_heading = "Kafka", requires = "kafka")]
    pub topic: Option<String>,
    /// The consumer group, which the nodes have to themselves
    #[arg(long, value_name = "NAME", help_heading = "Kafka", requires = "kafka")]
    pub group: Option<String>,
    /// If there is no such topic, create it with so many partitions
    #[arg(long, value_name = "N", help_heading = "Kafka", requires = "kafka")]
    pub partitions: Option<Count<MAX_PARTITIONS>>,
    /// Where the other nodes and the runs reach this one [default: where it listens]
    #[arg(long, value_name = "URL", help_heading = "Kafka", requires = "kafka")]
    pub advertise: Option<Peer>,
}
