//! An agent's figures for Prometheus.

use prometheus::{IntCounter, IntGauge, Registry};
use tokio::net::TcpListener;

use crate::workers::load::LoadMetrics;

pub struct Metrics {
    pub sessions: IntCounter,
    pub busy: IntGauge,
    pub rows_acked: IntCounter,
    registry: Registry,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let sessions = IntCounter::new("dwellbench_agent_sessions_total", "Coordinators let in.")?;
        let busy = IntGauge::new("dwellbench_agent_busy", "1 while it has a coordinator.")?;
        let help = "Rows that it sent and a target acked.";
        let rows_acked = IntCounter::new("dwellbench_agent_rows_acked_total", help)?;
        let registry = Registry::new();
        registry.register(Box::new(sessions.clone()))?;
        registry.register(Box::new(busy.clone()))?;
        registry.register(Box::new(rows_acked.clone()))?;
        registry.register(Box::new(LoadMetrics))?;
        Ok(Self { sessions, busy, rows_acked, registry })
    }

    pub async fn serve(&self, listener: TcpListener) -> Result<(), dwellbench_engine::Error> {
        let registry = self.registry.clone();
        let gather = move || std::future::ready(prometheus::Result::Ok(registry.clone()));
        dwellbench_engine::serve_metrics(listener, gather).await
    }
}
