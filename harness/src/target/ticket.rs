//! How another process joins a run's place on a target.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::Layer;
use dwellbench_proto::Pipeline;
use serde::{Deserialize, Serialize};

use super::{GrpcTarget, Target};
use crate::error::{Error, Result};

/// Names a [`Target`] that is open. It holds no secret: whoever joins has credentials of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ticket {
    Grpc { peer: String, namespace: String, pipeline: Box<Pipeline>, answers: bool },
    Kafka { url: String, namespace: String, partitions: usize },
}

impl Ticket {
    /// Creates nothing. The target is for sending and asking; whoever opened it closes it.
    pub fn join(&self, patience: Duration) -> Result<Arc<dyn Target>> {
        match self {
            Self::Grpc { peer, namespace, pipeline, answers } => {
                let peer = peer.parse().map_err(Error::input)?;
                let mut target = GrpcTarget::named(&peer, namespace.clone(), patience)?;
                target.layers = if *answers { &Layer::ALL } else { &[] };
                target.pipeline.clone_from(pipeline);
                Ok(Arc::new(target))
            }
            Self::Kafka { url, namespace, partitions } => {
                crate::kafka::join(url, namespace, *partitions, patience)
            }
        }
    }
}
