//! What a run may ask of a `kafka://` URL, and which target that gives.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::Pipeline;
use dwellbench_target::{
    Connector, Error, FaultKind, Host, Opened, Request, Result, Target, Ticket, async_trait,
};

use super::host::{DEFAULT_PARTITIONS, KafkaHost};
use super::settings;
use super::target::KafkaTarget;
use super::url::{Readers, Url};

/// With fewer, a topic does not outlive one.
const BROKERS_TO_LOSE_ONE: usize = 3;

#[async_trait]
impl Connector for Url {
    async fn open(&self, request: &Request) -> Result<Opened> {
        self.fields.caveat().inspect(|caveat| (request.report)(caveat));
        let host = KafkaHost::start(self).await?;
        match host.open(request).await {
            Ok(opened) => Ok(opened.on(host)),
            Err(error) => {
                Box::new(host).stop().await.iter().for_each(|warning| (request.report)(warning));
                Err(error)
            }
        }
    }

    fn admit(&self, request: &Request) -> Result<()> {
        let refuse = |problem: &str| Err(Error::Input(format!("{self}: {problem}")));
        if request.keep && (self.topic.is_none() || settings().start.is_some()) {
            return refuse("--keep needs a named topic, on brokers that outlive the run");
        }
        if request.replays && self.readers != Readers::Others {
            return refuse(
                "the engine on Kafka has no replay; in [replay], set mend = false and no backfill",
            );
        }
        let mut nodes = if let Readers::Nodes(nodes) = self.readers { nodes } else { 0 };
        let brokers = self.brokers.split(',').count();
        let mut has_lost_a_broker = false;
        for fault in &request.faults {
            match fault {
                FaultKind::AddNode if nodes >= self.partitions.unwrap_or(DEFAULT_PARTITIONS) => {
                    return refuse(
                        "the node of `add-node` would get no partition; give more partitions",
                    );
                }
                FaultKind::AddNode => nodes += 1,
                FaultKind::KillNode if nodes < 2 => {
                    return refuse("`kill-node` would leave no node; give more nodes");
                }
                FaultKind::KillNode => nodes -= 1,
                FaultKind::KillBroker if brokers < BROKERS_TO_LOSE_ONE || has_lost_a_broker => {
                    return refuse(
                        "`kill-broker` needs three brokers or more, and can be made once",
                    );
                }
                FaultKind::KillBroker => has_lost_a_broker = true,
                FaultKind::Kill | FaultKind::Freeze | FaultKind::Cut => {}
            }
        }
        Ok(())
    }

    async fn join_async(&self, ticket: &Ticket, timeout: Duration) -> Result<Arc<dyn Target>> {
        let (namespace, partitions, group): (Option<String>, _, _) = ticket.details()?;
        let (namespace, pipeline) = (namespace.unwrap_or_default(), Pipeline::default());
        let target = KafkaTarget::new(self.clone(), &namespace, partitions, pipeline, timeout)?;
        Ok(Arc::new(target.following(group, timeout).await?))
    }

    fn supports_fault(&self, fault: FaultKind) -> bool {
        let has_own_nodes = matches!(self.readers, Readers::Nodes(_));
        match fault {
            FaultKind::Kill | FaultKind::AddNode | FaultKind::KillNode => has_own_nodes,
            FaultKind::Freeze => has_own_nodes && cfg!(unix),
            FaultKind::KillBroker => settings().start.is_some() && self.readers != Readers::Others,
            FaultKind::Cut => false,
        }
    }

    fn has_watermark(&self) -> bool {
        self.output.as_ref().is_some_and(|output| output.watermark.is_some())
    }
}
