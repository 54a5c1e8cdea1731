//! The way by which messages reach a pipeline.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_target::{Result, SendLimits, TargetError};
use futures::future::BoxFuture;

use super::place::System;
use super::spec::{Send as SendSpec, Side};
use super::{Message, Messages};
use crate::{http, kusto, mqtt, postgres};

/// It is ready once the server has acked all of some messages.
pub type Ack = BoxFuture<'static, Result<(), TargetError>>;

pub trait Route: Send + Sync {
    /// The messages go out now, whether or not anybody waits for their ack. A route itself sends
    /// again what was lost.
    fn send(&self, messages: Messages) -> Ack;

    /// Finds out whether the server is there and lets the sender in. It sends no message.
    fn greet(&self) -> BoxFuture<'_, Result<()>>;

    fn limits(&self) -> SendLimits;

    /// Says among how many partitions the devices are divided.
    fn partitions(&self) -> usize {
        1
    }

    /// Returns why the last attempt failed, unless a later one has worked.
    fn held_up_by(&self) -> Option<String> {
        None
    }

    /// Returns what a reader of the result should know of the sending.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Makes the route without connecting.
pub fn new(send: &SendSpec, side: &Side, timeout: Duration) -> Result<Arc<dyn Route>> {
    Ok(match send.url.system {
        System::Http => Arc::new(http::route(send, side)?),
        System::Mqtt => Arc::new(mqtt::route(send, side)?),
        System::Postgres => Arc::new(postgres::route(send, side)?),
        System::Kusto => Arc::new(kusto::route::new(send, timeout)?),
        #[cfg(feature = "kafka")]
        System::Kafka => Arc::new(crate::kafka::route::Inlet::new(send)?),
        #[cfg(not(feature = "kafka"))]
        System::Kafka => return Err(dwellbench_target::Error::input(crate::NO_KAFKA)),
    })
}

/// Says where a message would go.
pub fn destination(send: &SendSpec, message: &Message<'_>) -> String {
    let (topic, table) =
        (send.topic().unwrap_or_default(), send.table.as_deref().unwrap_or_default());
    match send.url.system {
        System::Http => format!("POST {}", http::addressed(&send.url.text, message)),
        System::Mqtt => format!("topic {}", mqtt::topic_of(send, message)),
        System::Kafka => format!("topic {topic}, key {}", message.device),
        System::Postgres | System::Kusto => format!("table {table}"),
    }
}
