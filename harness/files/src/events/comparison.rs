//! What `--where` can ask of a cell.

use std::cmp::Ordering;
use std::str::FromStr;

/// A condition that a record must meet to be read, such as `state!=unknown` or `time>=2026-01-01`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// The name of a column, or else of a field.
    pub column: String,
    /// One of `=`, `!=`, `<`, `<=`, `>` and `>=`.
    pub operator: &'static str,
    /// The first two operators take several texts. The others take one number or time.
    pub operands: Vec<String>,
}

impl Comparison {
    pub(super) fn one_of(column: &str, texts: &[String]) -> Self {
        let operands = texts.iter().map(|text| text.trim().to_owned()).collect();
        Self { column: column.to_owned(), operator: "=", operands }
    }

    pub(super) fn is_of_order(&self) -> bool {
        self.operator.starts_with(['<', '>'])
    }

    /// Says whether a cell that stands so to the operand meets a comparison of order.
    pub(super) fn allows(&self, order: Ordering) -> bool {
        self.operator.contains(match order {
            Ordering::Less => '<',
            Ordering::Equal => '=',
            Ordering::Greater => '>',
        })
    }
}

impl FromStr for Comparison {
    type Err = &'static str;

    /// An equals sign binds first, so that a column's name may hold the other signs.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let at = text.find('=').or_else(|| text.find(['<', '>']));
        let at = at.ok_or("write a column, one of = != < <= > >=, and a text, as in Code=81,82")?;
        let at = at - usize::from(text[..at].ends_with(['!', '<', '>']));
        let signs = [("!=", "!="), ("<>", "!="), ("<=", "<="), (">=", ">="), ("==", "=")];
        let signs = signs.into_iter().chain([("=", "="), ("<", "<"), (">", ">")]);
        let mut found = signs.filter_map(|(sign, it)| Some((it, text[at..].strip_prefix(sign)?)));
        let (operator, operand) =
            found.next().ok_or("write one of = != < <= > >= after the column")?;
        let mut comparison = Self { column: text[..at].to_owned(), operator, operands: Vec::new() };
        let is_list = !comparison.is_of_order();
        comparison.operands =
            operand.split(|c| c == ',' && is_list).map(|text| text.trim().to_owned()).collect();
        Ok(comparison)
    }
}
