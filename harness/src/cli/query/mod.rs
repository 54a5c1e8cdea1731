//! `dwellbench query`

mod ask;
mod change;
mod cursor;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_engine::client::Peer;
use dwellbench_proto::{FleetTime, Span, pb};
use dwellbench_target::{EngineNamespace, TargetError};

use super::listen;
use crate::error::{Error, Exit, Result};
use crate::pages::dashboard::Dashboard;
use crate::runtime;
use crate::scenario::{RuleArgs, ScenarioArgs};

/// How long the engine may take to accept a connection or answer a ping, four times over.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    what: What,
    /// The running engine
    #[arg(long, global = true, value_name = "URL", default_value = "grpc://127.0.0.1:50051")]
    #[arg(help_heading = "Engine")]
    target: Peer,
    /// The namespace there
    #[arg(long, global = true, value_name = "NAME", default_value = "default")]
    #[arg(help_heading = "Engine")]
    namespace: String,
}

#[derive(Debug, clap::Subcommand)]
enum What {
    #[command(flatten)]
    Ask(Question),
    /// Serve a page with states, levels, changes and alerts, which refreshes by itself
    Dashboard {
        /// Where to serve it; port 0 picks a free one
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
        listen: String,
    },
    /// Print alerts and digests as they fire, until interrupted
    Follow {
        /// Go on from the place in this file and keep it there, so that no alert is missed
        #[arg(long, value_name = "FILE")]
        cursor: Option<PathBuf>,
    },
    /// Put the devices of a file into the device table
    SetDevices {
        /// A table as `query devices` prints it; - is standard input
        file: PathBuf,
        /// Take out all other devices
        #[arg(long)]
        replace: bool,
    },
    /// Take devices out of the device table
    RemoveDevices {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
    },
    /// Create the namespace, with a scenario's pipeline and device table
    Create {
        #[command(flatten)]
        scenario: ScenarioArgs,
        /// Send the scenario's rows too
        #[arg(long)]
        fill: bool,
    },
}

#[derive(Debug, clap::Subcommand)]
enum Question {
    /// Each device's last row
    Current(Devices),
    /// The states that outlasted the dwell
    Changes {
        #[command(flatten)]
        period: Period,
        /// How long a status must last to be reported, in place of all the namespace's dwells and
        /// its damping
        #[arg(long, value_name = "D", allow_hyphen_values = true)]
        min_dwell: Option<Span>,
        #[command(flatten)]
        rules: Box<RuleArgs>,
    },
    /// Count, mean, least and greatest value per sensor and bin
    Rollup {
        #[command(flatten)]
        period: Period,
        /// A multiple of the namespace's bin [default: that bin]
        #[arg(long, value_name = "D", allow_hyphen_values = true)]
        bin: Option<Span>,
    },
    /// The same in windows of one size, which may overlap
    Hopping {
        #[command(flatten)]
        period: Period,
        /// The length of a window, a multiple of the bin [default: the namespace's]
        #[arg(long, value_name = "D", allow_hyphen_values = true)]
        size: Option<Span>,
        /// A window starts at each multiple of this [default: the namespace's]
        #[arg(long, value_name = "D", allow_hyphen_values = true)]
        hop: Option<Span>,
    },
    /// The same for each stretch in which a sensor has kept sending
    Sessions {
        #[command(flatten)]
        period: Period,
        /// A longer gap between two bins ends a session [default: the namespace's]
        #[arg(long, value_name = "D", allow_hyphen_values = true)]
        gap: Option<Span>,
    },
    /// Each sensor's recent mean, against its thresholds
    Levels(Period),
    /// The devices with too many transitions
    Flapping {
        #[command(flatten)]
        period: Period,
        /// How many are allowed [default: the namespace's]
        #[arg(long, value_name = "N")]
        above: Option<u64>,
    },
    /// The devices that have lately stopped sending
    Silent {
        #[command(flatten)]
        moment: Moment,
        /// Their newest timestamp is older than this [default: the namespace's]
        #[arg(long, value_name = "D", allow_hyphen_values = true)]
        after: Option<Span>,
        /// And newer than this [default: the namespace's]
        #[arg(long, value_name = "D", allow_hyphen_values = true)]
        until: Option<Span>,
    },
    /// The sensors whose greatest value stands out
    Outliers {
        #[command(flatten)]
        period: Period,
        /// By more than so many standard deviations [default: the namespace's]
        #[arg(long, value_name = "N")]
        above: Option<f64>,
    },
    /// The alerts that have fired
    Alerts(Fired),
    /// The sensors that each digest listed as critical
    Digests(Fired),
    /// The device table
    Devices(Devices),
}

#[derive(Debug, clap::Args)]
struct Devices {
    /// Only this device; may be repeated
    #[arg(long = "device", value_name = "ID", allow_hyphen_values = true)]
    ids: Vec<String>,
}

#[derive(Debug, clap::Args)]
struct Moment {
    #[command(flatten)]
    devices: Devices,
    /// The time of the query [default: the least clock of the producers]
    #[arg(long, value_name = "TIME")]
    now: Option<FleetTime>,
}

#[derive(Debug, clap::Args)]
struct Period {
    #[command(flatten)]
    moment: Moment,
    /// How far to look back [default: the namespace's; for changes and rollup, unlimited]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    window: Option<Span>,
}

#[derive(Debug, clap::Args)]
struct Fired {
    #[command(flatten)]
    devices: Devices,
    /// Only what fired later than this
    #[arg(long, value_name = "TIME")]
    after: Option<FleetTime>,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let Self { what, target, namespace } = self;
        runtime::on_this_thread(async {
            let engine = EngineNamespace::new(&target, &namespace, TIMEOUT)?;
            Box::pin(what.execute(engine)).await.map(|()| Exit::Pass).map_err(|error| match error {
                Error::Inconclusive(cause) => {
                    Error::Inconclusive(target.unreachable("engine", cause))
                }
                other => other,
            })
        })
    }
}

impl What {
    async fn execute(self, engine: EngineNamespace) -> Result<()> {
        match self {
            Self::Ask(question) => question.answer(&engine).await,
            Self::Dashboard { listen } => {
                engine.engine().stats(engine.request()).await.map_err(TargetError::from)?;
                let site = Arc::new(Dashboard(engine));
                listen::serve_page_until_stopped(&listen, site).await.map(drop)
            }
            Self::Follow { cursor: None } => ask::follow(&engine).await,
            Self::Follow { cursor: Some(file) } => cursor::follow(&engine, &file).await,
            Self::SetDevices { file, replace } => {
                change::set_devices(&engine, &file, replace).await
            }
            Self::RemoveDevices { ids: remove } => Ok(engine
                .set_devices(&pb::SetDevicesRequest { remove, ..Default::default() })
                .await?),
            Self::Create { scenario, fill } => {
                change::create(engine, &scenario.load()?, fill).await
            }
        }
    }
}
