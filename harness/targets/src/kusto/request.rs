//! The bodies of queries and commands.

use std::time::Duration;

use dwellbench_proto::{FleetTime, Span};
use dwellbench_target::Object;
use serde_json::json;

/// A value that travels beside a query, and so is never read as a part of it.
#[derive(Clone, Debug)]
pub enum Parameter {
    Time(FleetTime),
    Span(Span),
    Text(String),
}

impl Parameter {
    /// Returns its type and its value. Kusto takes a string as it is, and the others as literals.
    fn typed(&self) -> (&'static str, String) {
        match self {
            Self::Time(time) => ("datetime", format!("datetime({time})")),
            Self::Span(span) => ("timespan", dwellbench_kql::timespan(*span)),
            Self::Text(text) => ("string", text.clone()),
        }
    }
}

/// The parameters are declared here, unless the query has a declaration of its own.
pub fn query(
    database: &str,
    text: &str,
    parameters: &[(&str, Parameter)],
    timeout: Duration,
) -> Vec<u8> {
    let (mut declared, mut values) = (Vec::new(), Object::new());
    for (name, parameter) in parameters {
        let (kind, value) = parameter.typed();
        declared.push(format!("{name}:{kind}"));
        values.insert((*name).to_owned(), value.into());
    }
    let text = if declared.is_empty() || declares_parameters(text) {
        text.to_owned()
    } else {
        format!("declare query_parameters({});\n{text}", declared.join(", "))
    };
    let options = json!({
        "request_readonly": true,
        "notruncation": true,
        "servertimeout": server_timeout(timeout),
    });
    let properties = json!({ "Options": options, "Parameters": values });
    json!({ "db": database, "csl": text, "properties": properties }).to_string().into()
}

pub fn command(database: &str, text: &str, timeout: Duration) -> Vec<u8> {
    let properties = json!({ "Options": { "servertimeout": server_timeout(timeout) } });
    json!({ "db": database, "csl": text, "properties": properties }).to_string().into()
}

fn declares_parameters(text: &str) -> bool {
    let code = text.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    code.flat_map(str::split_whitespace).any(|word| word.starts_with("query_parameters"))
}

/// Without it, Kusto ends a query after four minutes, however long the run would wait. It allows
/// an hour at most.
fn server_timeout(timeout: Duration) -> String {
    let minutes = timeout.as_secs().div_ceil(60).clamp(1, 60);
    format!("{:02}:{:02}:00", minutes / 60, minutes % 60)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_parameter_is_declared_once_and_its_value_stays_out_of_the_query() {
        let parameters =
            [("now", Parameter::Time(FleetTime(0))), ("tag", Parameter::Text("\"; x".to_owned()))];
        let sent = |text| -> Value {
            serde_json::from_slice(&query("db", text, &parameters, Duration::ZERO)).unwrap()
        };
        let body = sent("T // no query_parameters");
        let declared = "declare query_parameters(now:datetime, tag:string);\nT //";
        assert!(body["csl"].as_str().unwrap().starts_with(declared));
        assert_eq!(body["properties"]["Parameters"]["tag"], "\"; x");
        let own = "declare query_parameters (now:datetime); T";
        assert_eq!(sent(own)["csl"], own);
    }

    #[test]
    fn the_server_waits_as_long_as_the_run_up_to_an_hour() {
        let sent = [0, 61, 7200].map(|seconds| server_timeout(Duration::from_secs(seconds)));
        assert_eq!(sent, ["00:01:00", "00:02:00", "01:00:00"]);
    }
}
