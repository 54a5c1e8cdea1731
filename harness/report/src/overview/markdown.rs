//! An overview for a pull request or a job's summary.

use super::{Kind, Overview};
use crate::gate::markdown::code;
use crate::terminal::harmless;

pub fn render(overview: &Overview) -> String {
    // Any text of a result may be a user's.
    let quoted = |text: &str| code(&harmless(text));
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut lines = vec![format!("## dwellbench: {}", overview.kind.name())];
    for group in &overview.scenarios {
        lines.push(format!("\n### {}\n", quoted(&group.title())));
        lines.extend(group.warnings.iter().map(|it| format!("**Warning:** {}\n", quoted(it))));
        let table = group.table(overview.kind);
        lines.push(row(table.header.iter().map(|name| name.replace('\n', " ")).collect()));
        lines.push(format!("|---|{}", "--:|".repeat(table.header.len() - 1)));
        for cells in &table.rows {
            lines.push(row(cells.iter().map(|cell| quoted(&cell.text)).collect()));
        }
        // A line that began with an asterisk would be an item of a list.
        lines.extend(group.legend().iter().map(|text| format!("\n{}", text.replace('*', "\\*"))));
        if overview.kind == Kind::Trend {
            lines.push(format!("\n{}", group.changes().join(" ")));
        }
        for (title, named) in group.details() {
            lines.push(format!("\n#### {title}\n"));
            for (name, texts) in named {
                lines.push(format!("- {}", quoted(&name)));
                lines.extend(texts.iter().map(|text| format!("  - {}", quoted(text))));
            }
        }
    }
    lines.join("\n")
}
