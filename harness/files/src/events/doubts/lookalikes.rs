//! Names that a reader cannot tell apart, and that count as two.

use std::collections::{BTreeMap, BTreeSet};

use unicode_normalization::UnicodeNormalization;

use super::Devices;

/// A message shows so many characters of a name.
const SHOWN: usize = 60;

pub(super) fn devices(devices: &Devices<'_>) -> Option<String> {
    let ids = devices.iter().map(|rows| rows[0].device_id.to_owned());
    warning("devices", "one device is taken for two", ids.collect())
}

pub(super) fn statuses(devices: &Devices<'_>) -> Option<String> {
    let sent: BTreeSet<_> = devices.iter().flatten().map(|row| row.status).collect();
    let cleaned = sent.into_iter().map(|status| status.trim().to_uppercase());
    warning("statuses", "going from one to the other is a change", cleaned.collect())
}

fn warning(kind: &str, effect: &str, names: BTreeSet<String>) -> Option<String> {
    let mut by_look = BTreeMap::new();
    let pair = names.into_iter().find_map(|name| {
        let plain: String =
            name.nfkc().filter(|it| !matches!(it, '\u{200b}'..='\u{200d}')).collect();
        let look = plain.split_whitespace().collect::<Vec<_>>().join(" ");
        Some([by_look.insert(look, name.clone())?, name])
    })?;
    let [first, second] = pair
        .map(|name| name.chars().take(SHOWN).flat_map(char::escape_default).collect::<String>());
    Some(format!(
        "the {kind} \"{first}\" and \"{second}\" look alike and are written differently, so \
         {effect}. If they are the same, write them alike in the file"
    ))
}
