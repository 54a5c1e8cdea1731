//! What the three databases spell differently. No text of the user's reaches a script but through
//! here or a checked prefix.

use std::fmt::{self, Write};

use dwellbench_files::{ColumnPath, Syntax};
use dwellbench_proto::FleetTime;

/// A database that a script can be written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are the names of products")]
pub enum Dialect {
    DuckDb,
    PostgreSql,
    ClickHouse,
}

use Dialect::{ClickHouse, DuckDb, PostgreSql};

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            DuckDb => "DuckDB",
            PostgreSql => "PostgreSQL",
            ClickHouse => "ClickHouse",
        })
    }
}

/// These characters mean something to a shell for SQL, to a function's body or to a setting of the
/// server, even inside quotes. So they are written by their numbers, like all that cannot be seen.
fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || (c.is_ascii_graphic() || c == ' ') && !"'\"\\$;{}".contains(c)
}

/// Quotes text for `ClickHouse`, which takes the same escapes in names and in strings.
fn escaped(text: &str, quote: char) -> String {
    let mut quoted = String::from(quote);
    for c in text.chars() {
        if is_plain(c) {
            quoted.push(c);
        } else {
            c.to_string().bytes().for_each(|byte| _ = write!(quoted, "\\x{byte:02x}"));
        }
    }
    quoted + &quote.to_string()
}

const ENDS_IN_ZONE: &str = ":[0-9.]+ ?(Z|[-+][0-9:]+)$";

impl Dialect {
    pub(crate) fn identifier(self, name: &str) -> String {
        if self == ClickHouse {
            escaped(name, '"')
        } else {
            format!("\"{}\"", name.replace('"', "\"\""))
        }
    }

    /// A dot parts a schema from its table.
    pub(crate) fn table(self, name: &str) -> String {
        name.split('.').map(|part| self.identifier(part)).collect::<Vec<_>>().join(".")
    }

    /// Trims all of Unicode's white space.
    pub(crate) fn trim(self, text: &str) -> String {
        match self {
            DuckDb => {
                format!(r"regexp_replace({text}, '^[\t-\r\x85\pZ]+|[\t-\r\x85\pZ]+$', '', 'g')")
            }
            PostgreSql => format!(
                r"btrim({text}, U&'\0009\000A\000B\000C\000D \0085\00A0\1680\2000\2001\2002\2003\2004\2005\2006\2007\2008\2009\200A\2028\2029\202F\205F\3000')"
            ),
            ClickHouse => {
                format!(
                    r"replaceRegexpAll({text}, '^[\\t-\\r\\x85\\pZ]+|[\\t-\\r\\x85\\pZ]+$', '')"
                )
            }
        }
    }

    /// Returns the name of `upper` or `lower` that knows more letters than those of ASCII.
    pub(crate) fn folding(self, function: &str) -> String {
        format!("{function}{}", if self == ClickHouse { "UTF8" } else { "" })
    }

    pub(crate) fn micros(self, time: &str) -> String {
        match self {
            DuckDb => format!("epoch_us({time})"),
            PostgreSql => format!("cast(extract(epoch from {time}) * 1000000 as bigint)"),
            ClickHouse => format!("toUnixTimestamp64Micro({time})"),
        }
    }

    pub(crate) fn time(self, micros: &str) -> String {
        match self {
            DuckDb => format!("make_timestamp({micros})"),
            PostgreSql => format!("timestamptz 'epoch' + {micros} * interval '1 microsecond'"),
            ClickHouse => format!("fromUnixTimestamp64Micro({micros}, 'UTC')"),
        }
    }

    /// Returns a parameter of the changes function, in microseconds.
    pub(crate) fn parameter(self, name: &str) -> String {
        match self {
            // A cast to one type would drop a zone, and to the other would add the session's.
            DuckDb => {
                let text = self.text(name);
                let has_zone = self.matches(&text, ENDS_IN_ZONE);
                let [zoned, plain] = ["timestamptz", "timestamp"]
                    .map(|it| self.micros(&format!("cast({text} as {it})")));
                format!("case when {has_zone} then {zoned} else {plain} end")
            }
            PostgreSql => self.micros(name),
            ClickHouse => {
                self.micros(&format!("parseDateTime64BestEffort({{{name}:String}}, 6, 'UTC')"))
            }
        }
    }

    /// Returns a column of the row so many places away in the window `w`, or null if there is none.
    /// `direction` is `lag` or `lead`.
    pub(crate) fn shifted(self, direction: &str, column: &str, places: u32) -> String {
        match self {
            ClickHouse => format!("{direction}InFrame(toNullable({column}), {places}) over w"),
            _ => format!("{direction}({column}, {places}) over w"),
        }
    }

    pub(crate) fn text(self, value: &str) -> String {
        if self == ClickHouse {
            format!("toString({value})")
        } else {
            format!("cast({value} as text)")
        }
    }

    /// Reads text as a number, or gives null.
    pub(crate) fn read_number(self, text: &str) -> String {
        match self {
            DuckDb => format!("try_cast({text} as double)"),
            PostgreSql => format!(
                "case when {text} ~ '^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$' \
                 then cast({text} as double precision) end"
            ),
            ClickHouse => format!("toFloat64OrNull({text})"),
        }
    }

    /// Reads text as a time in microseconds. The size of a number tells its unit.
    pub(crate) fn read_time(self, text: &str) -> String {
        let [number, count, zone, date] = [
            match self {
                DuckDb => format!("try_cast({text} as decimal(28, 9))"),
                PostgreSql => format!("cast({text} as numeric)"),
                ClickHouse => format!("toDecimal128OrNull({text}, 9)"),
            },
            self.matches(text, "^-?[0-9]{1,19}([.][0-9]+)?$"),
            self.matches(text, ENDS_IN_ZONE),
            self.matches(text, "^[0-9]{4}-[0-9]{2}-[0-9]{2}"),
        ];
        let nanos = format!(
            "{number} * case\n                when abs({number}) < 100000000000 then 1000000000\
             \n                when abs({number}) < 100000000000000 then 1000000\
             \n                when abs({number}) < 100000000000000000 then 1000 else 1 end"
        );
        let zoned = format!("case when {zone} then {text} else {text} || 'Z' end");
        let (counted, written) = match self {
            DuckDb => (
                format!("cast(cast({nanos} as hugeint) // 1000 as bigint)"),
                format!("try_cast({zoned} as timestamptz)"),
            ),
            PostgreSql => (
                format!("cast(div({nanos}, 1000) as bigint)"),
                format!("cast({zoned} as timestamptz)"),
            ),
            ClickHouse => (
                format!("toInt64(intDiv(toInt128({nanos}), 1000))"),
                format!("parseDateTime64BestEffortOrNull({text}, 6, 'UTC')"),
            ),
        };
        let written = self.micros(&written);
        format!(
            "case\n            when {count} then {counted}\n            when {date} then {written}\n        end"
        )
    }

    fn matches(self, text: &str, pattern: &str) -> String {
        match self {
            DuckDb => format!("regexp_matches({text}, '{pattern}')"),
            PostgreSql => format!("{text} ~ '{pattern}'"),
            ClickHouse => format!("match({text}, '{pattern}')"),
        }
    }

    pub(crate) fn starts_with(self, text: &str, prefix: &str) -> String {
        let function = if self == ClickHouse { "startsWith" } else { "starts_with" };
        format!("{function}({text}, {})", self.literal(prefix))
    }
}

impl Syntax for Dialect {
    fn cell(&self, ColumnPath { column, keys, .. }: &ColumnPath, is_time: bool) -> String {
        let column = format!("existing.{}", self.identifier(column));
        let path: Vec<_> = keys.iter().map(|key| self.literal(key)).collect();
        let text = match self {
            // As text, a time would be in its column's zone and would not say so.
            ClickHouse if is_time && keys.is_empty() => format!(
                "if(toTypeName({column}) like '%DateTime%', \
                 toString(accurateCastOrNull({column}, 'DateTime64(6, \\'UTC\\')')), toString({column}))"
            ),
            _ if keys.is_empty() => self.text(&column),
            DuckDb => {
                let steps = keys.iter().map(|key| key.replace('~', "~0").replace('/', "~1"));
                let pointer = self.literal(&format!("/{}", steps.collect::<Vec<_>>().join("/")));
                format!("json_extract_string(try_cast({column} as json), {pointer})")
            }
            PostgreSql => format!("cast({column} as jsonb) #>> array[{}]", path.join(", ")),
            ClickHouse => {
                format!("JSONExtract(toString({column}), {}, 'Nullable(String)')", path.join(", "))
            }
        };
        format!("coalesce({text}, '')")
    }

    fn compare_number(&self, text: &str, operator: &str, bound: f64) -> String {
        format!("{} {operator} {bound:?}", self.read_number(text))
    }

    fn compare_time(&self, text: &str, operator: &str, bound: FleetTime) -> String {
        format!("{} {operator} {}", self.read_time(text), bound.0)
    }

    fn literal(&self, text: &str) -> String {
        if *self == ClickHouse {
            return escaped(text, '\'');
        }
        let characters: Vec<_> = text.chars().collect();
        let piece = |alike: &[char]| match alike {
            [c] if !is_plain(*c) => format!("chr({})", u32::from(*c)),
            _ => format!("'{}'", String::from_iter(alike)),
        };
        let pieces = characters.chunk_by(|a, b| is_plain(*a) && is_plain(*b));
        match &pieces.map(piece).collect::<Vec<_>>()[..] {
            [] => "''".to_owned(),
            [whole] => whole.clone(),
            pieces => self.concat(pieces),
        }
    }

    fn concat(&self, parts: &[String]) -> String {
        format!("({})", parts.join(" || "))
    }
}
