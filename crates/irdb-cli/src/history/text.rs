//! A function's history for the terminal.

use irdb::render::plain;
use irdb_driver::history::diff::{Change, Hunk};
use irdb_driver::history::gather::Entry;
use irdb_driver::table::{Row, heading, table};

/// A table of one function's entries, and then the diffs that they have.
pub fn function(entries: &[&Entry]) -> String {
    let Some(last) = entries.last() else { return String::new() };
    let titles = ["LINE", "INSTRUCTIONS", "STACK", "HEAP", "COPY", "RETAIN", "ERRORS", "PASS"];
    let mut rows = vec![heading(&titles)];
    rows.extend(entries.iter().map(|entry| row(entry)));
    let mut text = format!("function {}\n{}", plain(&last.demangled), table(&rows, "  "));
    if !last.unseen_later.is_empty() {
        text +=
            &format!("  unseen after the last dump: {}\n", plain(&last.unseen_later.join(", ")));
    }
    text.push('\n');
    for entry in entries {
        let Some(hunks) = &entry.diff else { continue };
        text += &format!("*** {}\n", plain(&entry.label()));
        for hunk in hunks {
            add_hunk(&mut text, hunk);
        }
        text.push('\n');
    }
    text
}

fn row(entry: &Entry) -> Row {
    let instructions = entry.instructions.map_or("-".to_owned(), |count| count.to_string());
    let mut row = vec![entry.line.to_string(), instructions];
    for count in [entry.stack, entry.heap, entry.copy, entry.retain, entry.errors] {
        row.push(count.to_string());
    }
    row.push(entry.label());
    row
}

fn add_hunk(text: &mut String, hunk: &Hunk) {
    let count_without = |change| hunk.lines.iter().filter(|line| line.change != change).count();
    let old_len = count_without(Change::Added);
    let new_len = count_without(Change::Removed);
    *text += &format!("@@ -{},{old_len} +{},{new_len} @@\n", hunk.old_line, hunk.new_line);
    for line in &hunk.lines {
        let mark = match line.change {
            Change::Kept => ' ',
            Change::Removed => '-',
            Change::Added => '+',
        };
        *text += &format!("{mark}{}\n", plain(&line.text.replace('\t', "    ")));
    }
}
