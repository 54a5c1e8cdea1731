//! `dwellbench namespaces`

use dwellbench_proto::{FleetTime, pb};
use dwellbench_report::terminal::{Table, harmless};
use dwellbench_target::{EngineNamespace, TargetError};

use crate::cli::stored::{self, EngineArgs, Use};
use crate::error::{Error, Exit, Result};
use crate::output::{self, format};

const UNKNOWN: &str = "-";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Remove this namespace with all its rows; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with_all = ["namespace", "end_producer"])]
    drop: Vec<String>,
    /// List the producers of this namespace
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Stop waiting for this producer's clock, until it sends again
    #[arg(long, value_name = "NAME")]
    end_producer: Option<String>,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub async fn execute(self) -> Result<Exit> {
        let only_lists = self.drop.is_empty() && self.end_producer.is_none();
        let purpose = if only_lists { Use::Reading } else { Use::Changing };
        let (mut client, all) = self.engine.connect(purpose).await?;
        if !self.drop.is_empty() {
            return drop_all(client, &self.drop, &all).await;
        }
        if self.namespace.is_none() && only_lists {
            output::print(namespaces(&states(&client).await?));
            return Ok(Exit::Pass);
        }
        client.name = stored::choose(self.namespace.as_deref(), all)?.name;
        if let Some(producer) = self.end_producer {
            let request = pb::ProducerRequest { namespace: client.name.clone(), producer };
            client.operations().end_producer(request).await.map_err(TargetError::from)?;
        }
        let state = states(&client).await?.into_iter().find(|state| state.name == client.name);
        output::print(producers(&state.unwrap_or_default().producers));
        Ok(Exit::Pass)
    }
}

async fn states(client: &EngineNamespace) -> Result<Vec<pb::NamespaceState>, TargetError> {
    Ok(client.operations().namespaces(pb::Empty {}).await?.into_inner().namespaces)
}

/// Drops none of them if any is unknown.
async fn drop_all(
    mut client: EngineNamespace,
    names: &[String],
    all: &[pb::NamespaceDescription],
) -> Result<Exit> {
    if let Some(name) = names.iter().find(|name| all.iter().all(|it| it.name != **name)) {
        return Err(Error::Input(format!(
            "there is no namespace {name:?}; without --drop they are listed"
        )));
    }
    for name in names {
        client.name.clone_from(name);
        client.engine().drop_namespace(client.request()).await.map_err(TargetError::from)?;
        output::print(format_args!("Dropped {}", harmless(name)));
    }
    Ok(Exit::Pass)
}

fn age(wall_us: Option<i64>) -> String {
    let since = |then| FleetTime::wall_clock().since(FleetTime(then));
    wall_us.map_or(UNKNOWN.to_owned(), |then| format::fleet(since(then)))
}

fn namespaces(all: &[pb::NamespaceState]) -> String {
    if all.is_empty() {
        return "There is no namespace.".to_owned();
    }
    let mut table = Table::new("<>>>>>>");
    table.header(["namespace", "age", "idle for", "rows", "devices", "shards", "producers"]);
    for pb::NamespaceState { name, created_us, rows, devices, shards, producers } in all {
        let heard_us = producers.iter().filter_map(|producer| producer.heard_us).max();
        let counts = [*rows, *devices, (*shards).into(), producers.len() as u64].map(format::count);
        table.row([harmless(name), age(*created_us), age(heard_us)].into_iter().chain(counts));
    }
    table.to_string()
}

fn producers(all: &[pb::ProducerState]) -> String {
    if all.is_empty() {
        return "No producer has sent to it.".to_owned();
    }
    let mut table = Table::new("<<<>>");
    table.header(["producer", "state", "clock", "idle for", "sequence"]);
    for pb::ProducerState { name, clock_us, heard_us, sequence, resting, live } in all {
        let state = match (resting, live) {
            (true, _) => "resting",
            (_, true) => "on the wall clock",
            _ => "sending",
        };
        let name = if name.is_empty() { "\"\"".to_owned() } else { harmless(name) };
        let clock = clock_us.map_or(UNKNOWN.to_owned(), |clock| FleetTime(clock).to_string());
        table.row([name, state.to_owned(), clock, age(*heard_us), format::count(*sequence)]);
    }
    table.to_string()
}
