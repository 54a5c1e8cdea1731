//! Refuses a target file that could not work, or whose keys would silently do nothing.

use std::collections::BTreeSet;

use dwellbench_files::Field;
use dwellbench_target::Layer;

use super::columns::{fields, text};
use super::lanes::MAX_CONNECTIONS;
use super::message::{Template, clean};
use super::pattern;
use super::place::System::{self, Http, Kafka, Kusto, Mqtt, Postgres};
use super::source::Asked;
use super::spec::{FORMAT, HeaderValue, Headers, Read, Send, Spec};

const MAX_PADDED_BYTES: usize = 1 << 20;
const MAX_SUFFIX_BYTES: usize = 64;

/// Returns the message's template.
pub fn validate(spec: &Spec) -> Result<Template, String> {
    if let Some(format) = spec.format.filter(|format| *format != FORMAT) {
        return Err(format!("it has format {format}, and this dwellbench reads format {FORMAT}"));
    }
    let template = Template::new(&spec.send).map_err(|why| format!("[send.message]: {why}"))?;
    send(&spec.send, &template).map_err(|why| format!("[send]: {why}"))?;
    for (key, layer, own) in spec.read.all() {
        let checked = source(own, &spec.send).and_then(|()| table(own, layer, &template));
        checked.map_err(|why| format!("[{key}]: {why}"))?;
    }
    visible(spec).map_err(|why| format!("[visible]: {why}"))?;
    require(
        !spec.liberties.waits_for_watermark || spec.liberties.watermark.is_some(),
        "[liberties]: waits_for_watermark needs the `watermark`",
    )?;
    Ok(template)
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| otherwise.to_owned())
}

fn send(send: &Send, template: &Template) -> Result<(), String> {
    let system = send.url.system;
    let keys: [(&str, bool, &[System]); 14] = [
        ("connections", send.connections.is_some(), &[Http, Mqtt, Postgres, Kusto]),
        ("rows_per_request", send.rows_per_request.is_some(), &[Http, Postgres, Kusto]),
        ("array", send.array.is_some(), &[Http]),
        ("gzip", send.gzip.is_some(), &[Http]),
        ("headers", send.headers.is_some(), &[Http]),
        ("topic", send.topic.is_some(), &[Mqtt, Kafka]),
        ("partitions", send.partitions.is_some(), &[Kafka]),
        ("qos", send.qos.is_some(), &[Mqtt]),
        ("connection_per", send.connection_per.is_some(), &[Mqtt]),
        ("preset", send.preset.is_some(), &[Mqtt]),
        ("user", send.user.is_some(), &[Mqtt, Postgres]),
        ("password", send.password.is_some(), &[Mqtt, Postgres]),
        ("table", send.table.is_some(), &[Postgres, Kusto]),
        ("mapping", send.mapping.is_some(), &[Kusto]),
    ];
    if let Some((key, ..)) =
        keys.iter().find(|(_, is_set, with)| *is_set && !with.contains(&system))
    {
        return Err(format!("`{key}` has no meaning for {}", send.url.text));
    }
    let address = if system == Http { &send.url.rest } else { send.topic().unwrap_or_default() };
    let names_device = matches!(system, Http | Mqtt) && pattern::has(address, "device_id");
    match system {
        Http => {
            placeholders(address, &["device_id"])?;
            let is_single = send.rows_per_request.is_none_or(|rows| rows.get() == 1);
            require(
                is_single || !names_device,
                "a URL with $device_id takes one row in a request",
            )?;
        }
        Mqtt => mqtt(send)?,
        Kafka => require(send.topic().is_some(), "name the `topic` that the pipeline reads")?,
        Postgres | Kusto => require(send.table.is_some(), "name the `table` that takes the rows")?,
    }
    let is_keyed = names_device || system == Kafka || send.preset.is_some();
    require(is_keyed || template.has(Field::DeviceId), "the message has no \"$device_id\"")?;
    let most = |what: &str, most: usize| format!("{what} is at most {most}");
    require(
        send.connections.is_none_or(|it| it.get() <= MAX_CONNECTIONS),
        &most("`connections`", MAX_CONNECTIONS),
    )?;
    require(
        send.partitions.is_none_or(|it| it.get() <= crate::MAX_PARTITIONS),
        &most("`partitions`", crate::MAX_PARTITIONS),
    )?;
    require(
        send.pad_to.is_none_or(|it| it <= MAX_PADDED_BYTES),
        &most("`pad_to`", MAX_PADDED_BYTES),
    )?;
    require(
        send.device_suffix.iter().all(|it| it.len() <= MAX_SUFFIX_BYTES),
        &most("the length of `device_suffix`", MAX_SUFFIX_BYTES),
    )?;
    headers(send.headers.as_ref())?;
    statuses(send.statuses.values())
}

fn mqtt(send: &Send) -> Result<(), String> {
    let topic = send.topic().unwrap_or_default();
    placeholders(topic, &["device_id", "gateway"])?;
    require(
        !topic.is_empty() || send.preset.is_some(),
        "name the `topic` that the pipeline reads",
    )?;
    require(!topic.contains(['+', '#']), "a topic that is written to has no + and no #")?;
    require(send.qos.is_none_or(|qos| qos <= 1), "`qos` is 0 or 1")?;
    let ways = [send.connections.is_some(), send.connection_per.is_some(), send.preset.is_some()];
    require(
        ways.iter().filter(|it| **it).count() <= 1,
        "give one of `connections`, `connection_per` and `preset`",
    )?;
    require(send.preset.is_none() || send.user.is_none(), "the preset makes each device's `user`")?;
    require(
        send.password.is_none() || send.user.is_some() || send.preset.is_some(),
        "a `password` needs a `user`",
    )
}

/// A dollar sign may be the system's own, as in `$aws/` or `$filter`, so only near misses are refused.
fn placeholders(text: &str, known: &[&str]) -> Result<(), String> {
    let ours = Field::ALL.map(|field| field.to_string());
    let ours = || ours.iter().map(String::as_str).chain(Asked::NAMES).chain(["gateway", "device"]);
    let is_mistake = |name: &String| {
        !known.contains(&name.as_str())
            && ours().any(|own| strsim::osa_distance(own, &name.to_lowercase()) <= 1)
    };
    match pattern::names(text).into_iter().find(is_mistake) {
        Some(name) => Err(format!("${name} cannot stand there; ${} can", known.join(" and $"))),
        None => Ok(()),
    }
}

/// A placeholder becomes a parameter, which inside quotes would be plain text and match no row.
/// SQL's `'$run'` is read as `$run`.
fn outside_literals(query: &str, system: System) -> Result<(), String> {
    let (quotes, comment, joined) = match system {
        Postgres => (&['\''][..], "--", "'%' || $run"),
        _ => (&['\'', '"'][..], "//", "strcat('a', $run)"),
    };
    for line in query.lines().filter_map(|line| line.split(comment).next()) {
        for literal in line.split(quotes).skip(1).step_by(2) {
            let is_whole =
                |name: &str| system == Postgres && literal.strip_prefix('$') == Some(name);
            let is_lost = |name: &&str| pattern::has(literal, name) && !is_whole(name);
            if let Some(name) = Asked::NAMES.into_iter().find(is_lost) {
                return Err(format!(
                    "${name} is a parameter, so it cannot stand inside quotes; write it like {joined}"
                ));
            }
        }
    }
    Ok(())
}

fn headers(headers: Option<&Headers>) -> Result<(), String> {
    let is_secret = |(name, value): (&String, &HeaderValue)| {
        name.eq_ignore_ascii_case("authorization") && matches!(value, HeaderValue::Plain(_))
    };
    require(
        !headers.into_iter().flatten().any(is_secret),
        "a target file holds no secret; write Authorization = { env = \"NAME\", prefix = \"Bearer \" }",
    )
}

fn statuses<'a>(theirs: impl Iterator<Item = &'a serde_json::Value>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    theirs.into_iter().try_for_each(|name| {
        require(
            !name.is_object() && !name.is_array(),
            "a status is a text, a number, true or false",
        )?;
        require(
            seen.insert(clean(&text(name))),
            &format!("two statuses are both {name}, so no answer could tell them apart"),
        )
    })
}

fn source(read: &Read, send: &Send) -> Result<(), String> {
    let place = read.url.as_ref().unwrap_or(&send.url);
    let has_own_path = read.url.as_ref().is_some_and(|url| url.path().is_some());
    match (&read.command, &read.query, &read.topic, place.system) {
        (Some(command), None, None, _) if read.url.is_none() => drop(command.words()?),
        (None, Some(query), None, Postgres | Kusto) => outside_literals(query, place.system)?,
        (None, None, Some(_), Kafka | Mqtt) => {}
        (None, None, None, Kafka | Mqtt) if has_own_path => {}
        (None, None, None, Http) if read.url.is_some() => placeholders(&place.rest, &Asked::NAMES)?,
        (None, Some(_), None, _) => {
            return Err("a `query` needs a `url` of postgres:// or kusto://".into());
        }
        (None, None, Some(_), _) => {
            return Err("a `topic` needs a `url` of kafka:// or mqtt://".into());
        }
        _ => return Err("give one of an http `url`, a `topic`, a `query` and a `command`".into()),
    }
    headers(read.headers.as_ref())
}

fn table(read: &Read, layer: Layer, template: &Template) -> Result<(), String> {
    let known = fields(layer);
    if let Some(field) = read.columns.keys().find(|field| !known.contains(&field.as_str())) {
        return Err(format!("{field:?} in `columns` is not one of {}", known.join(", ")));
    }
    require(
        template.has(Field::Timestamp),
        "nothing can be judged, since the message has no \"$timestamp\"",
    )?;
    let has_value = !template.carried().lacks_value;
    require(
        layer != Layer::Rollup || has_value,
        "there is nothing to roll up, since the message has no \"$value\"",
    )?;
    statuses(read.statuses.iter().flat_map(|statuses| statuses.values()))
}

fn visible(Spec { visible, send, read, .. }: &Spec) -> Result<(), String> {
    let own = visible.read();
    own.iter().try_for_each(|own| source(own, send))?;
    require(
        visible.group.is_none() || send.url.system == Kafka,
        "`group` is a consumer group of Kafka, and [send] goes elsewhere",
    )?;
    let is_probed = own.is_some() || visible.probe == Some(true) || visible.every.is_some();
    require(
        !is_probed || visible.group.is_none() && visible.probe != Some(false),
        "give either `group`, or probes, or `probe = false`",
    )?;
    require(
        !is_probed || own.is_some() || read.all().next().is_some(),
        "probes need something that is read",
    )?;
    require(visible.every.is_none_or(|every| every.micros() >= 1000), "`every` is at least 1ms")
}
