//! An agent's figures for Prometheus.

use prometheus::{IntCounter, IntGauge, Registry};
use tokio::net::TcpListener;

#[derive(Clone)]
pub struct Metrics {
    pub sessions: IntCounter,
    pub busy: IntGauge,
    pub rows_acked: IntCounter,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        Ok(Self {
            sessions: IntCounter::new("dwellbench_agent_sessions_total", "Coordinators let in.")?,
            busy: IntGauge::new("dwellbench_agent_busy", "1 while it has a coordinator.")?,
            rows_acked: IntCounter::new(
                "dwellbench_agent_rows_acked_total",
                "Rows that it sent and a target acked.",
            )?,
        })
    }

    pub async fn serve(&self, listener: TcpListener) -> Result<(), dwellbench_engine::Error> {
        let metrics = self.clone();
        dwellbench_engine::serve_metrics(listener, move || std::future::ready(metrics.gather()))
            .await
    }

    fn gather(&self) -> prometheus::Result<Registry> {
        let registry = Registry::new();
        registry.register(Box::new(self.sessions.clone()))?;
        registry.register(Box::new(self.busy.clone()))?;
        registry.register(Box::new(self.rows_acked.clone()))?;
        Ok(registry)
    }
}
