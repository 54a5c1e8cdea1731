//! `kafka://BROKERS[/TOPIC][?NAME=VALUE&...]`

use std::fmt;
use std::str::FromStr;

use crate::MAX_PARTITIONS;
use dwellbench_engine::client::Peer;
use dwellbench_kafka::records::Form;
use dwellbench_proto::Span;
use dwellbench_target::{FieldNames, Layer, Options};

const OPTIONS: [&str; 8] =
    ["nodes", "group", "records", "partitions", "fields", "output", "tables", "watermark"];
/// Each is a process on this machine.
pub const MAX_NODES: usize = 64;
/// Kafka's own limit.
const MAX_NAME_BYTES: usize = 249;

/// Who reads the topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readers {
    /// So many engine nodes, which the harness starts.
    Nodes(usize),
    /// Whoever is running in this consumer group: engine nodes, or the user's pipeline.
    Group(String),
    /// No engine of ours, so the topic gets nothing but plain JSON events.
    Others,
}

/// It holds no secret, and may be shown and stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    /// `HOST:PORT`, with commas between.
    pub brokers: String,
    /// Without one, the harness makes a topic of its own and deletes it afterwards.
    pub topic: Option<String>,
    pub readers: Readers,
    pub form: Form,
    /// Of a topic that has to be created.
    pub partitions: Option<usize>,
    pub fields: FieldNames,
    pub output: Option<Output>,
}

/// Where the user's own pipeline writes its results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub topic: String,
    /// It commits an offset once the results up to there are written.
    pub group: Option<String>,
    pub layers: Vec<Layer>,
    pub watermark: Option<Span>,
}

impl FromStr for Url {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.strip_prefix("kafka://").ok_or("write kafka://HOST:PORT")?;
        let (place, options) = text.split_once('?').unwrap_or((text, ""));
        let (brokers, topic) = place.split_once('/').unwrap_or((place, ""));
        let brokers = checked_brokers(brokers)?;
        let topic = Some(topic.trim_end_matches('/')).filter(|topic| !topic.is_empty());
        let topic = topic.map(|topic| checked_name("topic", topic)).transpose()?;
        let options = Options::parse(options, &OPTIONS)
            .map_err(|why| format!("{why}; client properties go in --kafka-properties"))?;
        let count = |name, most| options.text(name).map(|text| count(name, text, most)).transpose();
        let (nodes, partitions) =
            (count("nodes", MAX_NODES)?, count("partitions", MAX_PARTITIONS)?);
        let mut group =
            options.text("group").map(|name| checked_name("group", name)).transpose()?;
        let (form, output) = (options.get("records")?, Output::among(&options, &mut group)?);
        if output.as_ref().is_some_and(|output| topic.as_ref().is_none_or(|it| *it == output.topic))
        {
            return Err("name the other topic, which the pipeline reads: /TOPIC?output=OUT".into());
        }
        let readers = match (nodes, group, &topic) {
            (Some(_), Some(_), _) => {
                return Err("nodes=N starts nodes, and group=G names running ones; give one".into());
            }
            (None, Some(_), None) => {
                return Err("name the topic that the group reads: /TOPIC?group=G".into());
            }
            (None, Some(group), Some(_)) => Readers::Group(group),
            (None, None, Some(_)) => Readers::Others,
            (nodes, None, _) => Readers::Nodes(nodes.unwrap_or(1)),
        };
        if matches!(readers, Readers::Nodes(_)) {
            let reason = "is for a pipeline of your own, not for engine nodes";
            options.refuse(&["output", "fields"], reason)?;
        }
        let fields = options.get("fields")?.unwrap_or_default();
        let form = match (form, &readers) {
            (Some(Form::Batches), Readers::Others) => {
                return Err("only engine nodes read batches; add nodes=N or group=G".into());
            }
            (_, Readers::Others) => Form::Json,
            (form, _) => form.unwrap_or(Form::Batches),
        };
        Ok(Self { brokers, topic, readers, form, partitions, fields, output })
    }
}

impl Output {
    /// It takes the group for its own.
    fn among(options: &Options, group: &mut Option<String>) -> Result<Option<Self>, String> {
        let Some(topic) = options.text("output") else {
            options.refuse(&["tables", "watermark"], "describes an output; add output=TOPIC")?;
            return Ok(None);
        };
        let layer = |name: &str| {
            let known = [Layer::Changes, Layer::Current, Layer::Rollup];
            let layer = known.into_iter().find(|layer| layer.name() == name.trim());
            layer.ok_or("tables are among changes, current and rollup")
        };
        let tables = options.text("tables").unwrap_or("changes");
        Ok(Some(Self {
            topic: checked_name("topic", topic)?,
            group: group.take(),
            layers: tables.split(',').map(layer).collect::<Result<_, _>>()?,
            watermark: options.get("watermark")?,
        }))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kafka://{}", self.brokers)?;
        self.topic.iter().try_for_each(|topic| write!(f, "/{topic}"))?;
        let mut options = Options::default();
        options.set("records", Some(self.form.name()));
        match &self.readers {
            Readers::Nodes(nodes) => options.set("nodes", Some(nodes)),
            Readers::Group(group) => options.set("group", Some(group)),
            Readers::Others => {}
        }
        options.set("partitions", self.partitions);
        options
            .set("fields", Some(&self.fields).filter(|fields| **fields != FieldNames::default()));
        if let Some(Output { topic, group, layers, watermark }) = &self.output {
            let tables: Vec<_> = layers.iter().map(|layer| layer.name()).collect();
            options.set("output", Some(topic));
            options.set("group", group.as_ref());
            options.set("tables", Some(tables.join(",")));
            options.set("watermark", *watermark);
        }
        options.fmt(f)
    }
}

/// Returns the list without its padding.
pub fn checked_brokers(list: &str) -> Result<String, String> {
    let brokers: Vec<_> = list.split(',').map(str::trim).collect();
    let is_sound = |broker: &&str| !broker.contains('/') && broker.parse::<Peer>().is_ok();
    let advice = "write the brokers as HOST:PORT,HOST:PORT; a user, a password and TLS go in \
                  --kafka-properties";
    brokers.iter().all(is_sound).then(|| brokers.join(",")).ok_or_else(|| advice.to_owned())
}

/// Kafka's rule for topics. A name that began with `^` would be taken for a pattern.
pub fn checked_name(what: &str, name: &str) -> Result<String, String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let is_sound = (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_allowed);
    is_sound.then(|| name.to_owned()).ok_or_else(|| {
        format!("a {what} is named by 1 to {MAX_NAME_BYTES} letters, digits, '.', '_' and '-'")
    })
}

fn count(name: &str, text: &str, most: usize) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (1..=most).contains(count));
    count.ok_or_else(|| format!("{name} must be a whole number from 1 to {most}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_says_who_reads_and_reads_back_as_it_is_shown() {
        for (text, readers, form) in [
            ("kafka://a:1", Readers::Nodes(1), Form::Batches),
            ("kafka://a:1, [::1]:2/?nodes=3&records=json", Readers::Nodes(3), Form::Json),
            ("kafka://a:1/rows?group=g&partitions=9", Readers::Group("g".into()), Form::Batches),
            ("kafka://a:1/rows/", Readers::Others, Form::Json),
            (
                "kafka://a:1/in?output=out&group=g&tables=changes,rollup&watermark=10m&fields=arrival:",
                Readers::Others,
                Form::Json,
            ),
        ] {
            let url: Url = text.parse().unwrap();
            assert_eq!((&url.readers, url.form), (&readers, form), "{text}");
            assert_eq!(url.to_string().parse(), Ok(url));
        }
    }

    #[test]
    fn a_wrong_url_is_told_the_fix() {
        for (text, fix) in [
            ("kafka://a", "HOST:PORT"),
            ("kafka://me:secret@a:1", "--kafka-properties"),
            ("kafka://a:1?sasl.password=x", "--kafka-properties"),
            ("kafka://a:1/^all", "letters, digits"),
            ("kafka://a:1?nodes=0", "from 1 to 64"),
            ("kafka://a:1?nodes=1&nodes=2", "twice"),
            ("kafka://a:1?group=g", "/TOPIC"),
            ("kafka://a:1/t?group=g&nodes=2", "give one"),
            ("kafka://a:1/t?records=batches", "nodes=N"),
            ("kafka://a:1?records=avro", "json"),
            ("kafka://a:1/t?output=t", "the other topic"),
            ("kafka://a:1/t?watermark=10m", "add output"),
            ("kafka://a:1/t?nodes=2&fields=arrival:", "not for engine nodes"),
        ] {
            assert!(text.parse::<Url>().unwrap_err().contains(fix), "{text}");
        }
    }
}
