//! Creates a namespace, and changes its device table.

use std::path::Path;
use std::sync::Arc;

use dwellbench_proto::pb;
use dwellbench_target::{EngineNamespace, Target};
use dwellbench_targets::grpc::GrpcTarget;

use super::TIMEOUT;
use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::output::{self, format};
use crate::scenario::{Scenario, read_device_table};
use crate::workers::load::{self, Plan, Producer};

pub async fn set_devices(target: &EngineNamespace, file: &Path, replace: bool) -> Result<()> {
    let change =
        pb::SetDevicesRequest { devices: read_device_table(file)?, replace, ..Default::default() };
    target.set_devices(&change).await?;
    output::note(format_args!("set {}", format::counted(change.devices.len() as u64, "device")));
    Ok(())
}

pub async fn create(engine: EngineNamespace, scenario: &Scenario, fill: bool) -> Result<()> {
    let Scenario { fleet, settings, .. } = scenario;
    engine.create(&settings.pipeline, settings.load.shards.map(u32::from)).await?;
    engine.set_devices(&scenario.whole_device_table()).await?;
    if fill {
        let target: Arc<dyn Target> = Arc::new(GrpcTarget::new(engine, settings.pipeline.clone()));
        let (until, batch_rows) = (fleet.end(), settings.load.batch_rows.get());
        let plan = Plan { until, pace: None, batch_rows, timeout: TIMEOUT };
        // The same fleet again is taken for a retry, and another fleet is not.
        let settings = serde_json::to_string(settings).expect("every key is text");
        let name = format!("fill-{:016x}", dwellbench_proto::id_hash(settings.as_bytes()));
        let producer = Producer::new(&name, Box::new(fleet.stream(0..fleet.devices())));
        let load::Driven { measured, outcome, .. } =
            load::drive(producer, &target, &plan, &Interrupt::listen(), |_| {}).await?;
        outcome?;
        let rows = format::counted(measured.load.delivery.rows_sent, "row");
        output::note(format_args!("sent {rows}, up to {until}"));
    }
    Ok(())
}
