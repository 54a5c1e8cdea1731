//! Tells before a run whether its result can have a figure, by the JSON Schema of a result.

use std::sync::LazyLock;

use dwellbench_checker::Layer;
use dwellbench_record::Run;
use dwellbench_report::figure::{SHORT_NAMES, is_within};
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::scenario::{Scenario, closest};

/// They are filled in after the limits are judged, or are no measurement.
const NO_FIGURES: [&str; 4] = ["samples", "limits", "scenario", "timelines"];

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.for_serialize().into_generator().into_root_schema_for::<Run>().into()
});

/// Says what is wrong with the name, if anything is.
pub fn check(figure: &str, scenario: &Scenario) -> Result<(), String> {
    if let Some(table) = NO_FIGURES.iter().find(|table| is_within(figure, table)) {
        return Err(format!("`{table}` holds no figure of a run"));
    }
    let (mut node, mut parent, mut rest) = (&*SCHEMA, "", figure);
    while !rest.is_empty() {
        let key = next_key(parent, rest, scenario)?;
        let field = keyword(node, "properties").into_iter().find_map(|fields| fields.get(&key));
        let item = |items: &'static Value| items.get(key.parse::<usize>().ok()?);
        let field = field.or(keyword(node, "prefixItems").into_iter().find_map(item));
        // A list or a map may have any key, which only a run shows. One that it lacks will not pass.
        let any = [keyword(node, "items"), keyword(node, "additionalProperties")].concat();
        node = field.or(any.into_iter().find(|it| it.is_object())).ok_or_else(|| {
            let mut keys = keys(node);
            if keys.is_empty() {
                return format!("unknown figure `{key}`; the name ends before it");
            }
            keys.extend(SHORT_NAMES.iter().filter(|_| parent.is_empty()).map(|it| it.0.to_owned()));
            unknown("figure", &key, &keys)
        })?;
        (parent, rest) = (&rest[..key.len()], rest[key.len()..].trim_start_matches('.'));
    }
    let is_numeric =
        |types: &Value| ["integer", "number"].iter().any(|it| types.to_string().contains(it));
    match keys(node).join(", ") {
        _ if keyword(node, "type").into_iter().any(is_numeric) => Ok(()),
        keys if keys.is_empty() => Err("this is not a number".to_owned()),
        keys => Err(format!("this is a table of figures; add one of {keys}")),
    }
}

/// Returns the values of a keyword in a schema and in its alternatives, such as those of an option.
fn keyword<'s>(node: &'s Value, name: &str) -> Vec<&'s Value> {
    let inner = ["anyOf", "allOf"].into_iter().filter_map(|it| node[it].as_array()).flatten();
    node.get(name).into_iter().chain(inner.flat_map(|node| keyword(node, name))).collect()
}

fn keys(node: &Value) -> Vec<String> {
    let fields = keyword(node, "properties").into_iter().filter_map(Value::as_object);
    fields.flat_map(|fields| fields.keys().cloned()).collect()
}

/// Returns the first key of `rest`. Where it is a name that the scenario knows, it may have dots.
fn next_key(parent: &str, rest: &str, scenario: &Scenario) -> Result<String, String> {
    let key = rest.split('.').next().unwrap_or_default();
    let (what, names): (_, Vec<_>) = match parent {
        "by_group" => ("group", scenario.fleet.group_names().map(str::to_owned).collect()),
        "by_status" => ("status", scenario.statuses().into_iter().collect()),
        "layers" => ("layer", Layer::VARIANTS.iter().map(Layer::to_string).collect()),
        _ => return Ok(key.to_owned()),
    };
    let longest = names.iter().filter(|name| is_within(rest, name)).max_by_key(|name| name.len());
    longest.cloned().ok_or_else(|| unknown(what, key, &names))
}

fn unknown(what: &str, name: &str, known: &[String]) -> String {
    let lowered: Vec<_> = known.iter().map(|name| name.to_lowercase()).collect();
    let meant = closest(name, &lowered.iter().map(String::as_str).collect::<Vec<_>>());
    match known.iter().find(|name| Some(name.to_lowercase().as_str()) == meant) {
        Some(meant) => format!("unknown {what} `{name}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{name}`; here you can write {}", known.join(", ")),
    }
}
