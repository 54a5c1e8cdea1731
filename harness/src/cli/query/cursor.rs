//! `dwellbench query follow --cursor`

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use dwellbench_files::read_text;
use dwellbench_proto::pb;
use dwellbench_target::{EngineNamespace, Retry, TargetError, pages};
use futures::TryStreamExt;
use prost::Message;
use tokio::time::{Instant, sleep, sleep_until};

use super::{TIMEOUT, ask};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::out_dir::write_file;

/// The file begins with this, and the cursor follows in base64.
const FORMAT: &str = "dwellbench alert cursor 1 ";
const MAX_FILE_MIB: u64 = 1;
const LEAST_PAUSE: Duration = Duration::from_millis(100);
/// A read visits every device, so the pause after it is so many times as long.
const PAUSE_PER_READ: u32 = 9;

/// Alerts are printed before the cursor passes them. A signal waits until it has.
pub(super) async fn follow(target: &EngineNamespace, file: &Path) -> Result<()> {
    let (mut cursor, mut is_first, interrupt) = (load(file)?, true, Interrupt::listen());
    loop {
        let began = Instant::now();
        let timeout = if is_first { Retry::FIRST_CONTACT } else { TIMEOUT };
        let pages = interrupt.guard(read(target, cursor.as_ref(), timeout)).await?;
        let (pause, mut alerts) = (PAUSE_PER_READ * began.elapsed().min(TIMEOUT / 30), Vec::new());
        for page in pages {
            alerts.extend(page.rows);
            cursor = page.cursor;
        }
        if is_first || !alerts.is_empty() {
            alerts.sort_by(|a, b| (a.at_us, &a.device_id).cmp(&(b.at_us, &b.device_id)));
            if !ask::print(is_first, &alerts)? || io::stdout().flush().is_err() {
                return Ok(());
            }
            let text = BASE64_STANDARD.encode(cursor.clone().unwrap_or_default().encode_to_vec());
            write_file(file, format!("{FORMAT}{text}\n"))?;
        }
        is_first = false;
        let pause = async {
            sleep(pause.max(LEAST_PAUSE)).await;
            Ok(())
        };
        interrupt.guard(pause).await?;
    }
}

/// Asks again while the engine cannot be reached, but not once it has refused.
async fn read(
    target: &EngineNamespace,
    cursor: Option<&pb::AlertCursor>,
    timeout: Duration,
) -> Result<Vec<pb::AlertLogPage>> {
    let request = pb::AlertLogRequest { namespace: target.name.clone(), cursor: cursor.cloned() };
    let mut retry = Retry::new(timeout);
    loop {
        match pages!(target.alert_log(), read, request.clone()).try_collect().await {
            Err(lost @ TargetError::Lost(_)) => sleep_until(retry.after(lost)?).await,
            answer => return Ok(answer?),
        }
    }
}

fn load(file: &Path) -> Result<Option<pb::AlertCursor>> {
    if !file.exists() {
        return Ok(None);
    }
    let text = read_text(file, MAX_FILE_MIB).map_err(|cause| Error::file("read", file, cause))?;
    let bytes = text.trim().strip_prefix(FORMAT).and_then(|it| BASE64_STANDARD.decode(it).ok());
    let cursor = bytes.and_then(|bytes| pb::AlertCursor::decode(&*bytes).ok());
    let why = "it is no cursor; name a new file to begin with the alerts that are held";
    cursor.map(Some).ok_or_else(|| Error::file("read", file, why))
}
