//! When each edge out of a block is taken.

use irdb::{Block, FunctionId, InstructionKind, Snapshot, Span};

/// A terminator, as far as its edges go.
pub struct Exit {
    opcode: String,
    is_branch: bool,
    edges: usize,
    span: Span,
}

impl Exit {
    pub fn of(block: Block<'_>) -> Exit {
        let terminator = block.terminator();
        Exit {
            opcode: terminator.opcode().into(),
            is_branch: terminator.kind() == InstructionKind::Branch,
            edges: block.successors().len(),
            span: terminator.span(),
        }
    }

    /// One for each edge, in order, or none if they are not known.
    pub fn conditions(&self, snapshot: &Snapshot, of: FunctionId) -> irdb::Result<Vec<String>> {
        let text = || snapshot.text(of.file(), self.span.start..self.span.end);
        let both = |first: &str, second: &str| vec![first.to_owned(), second.to_owned()];
        let conditions = match self.opcode.as_str() {
            "switch" => llvm_cases(&text()?),
            "switch_enum" | "switch_enum_addr" | "switch_value" => sil_cases(&text()?),
            "invoke" => both("normal", "unwind"),
            "try_apply" => both("normal", "error"),
            "checked_cast_br" | "checked_cast_addr_br" => both("success", "failure"),
            _ if self.is_branch => both("true", "false"),
            _ => Vec::new(),
        };
        Ok(if conditions.len() == self.edges { conditions } else { Vec::new() })
    }
}

/// Of `switch i8 %x, label %a [ i8 7, label %b ]`, they are `default` and `7`.
fn llvm_cases(switch: &str) -> Vec<String> {
    let code = switch.lines().flat_map(|line| line.split(';').next());
    let words: Vec<_> = code
        .flat_map(|line| line.split([' ', '\t', ',']))
        .filter(|word| !word.is_empty())
        .collect();
    let mut cases = Vec::new();
    for pair in words.windows(2).filter(|pair| pair[1] == "label") {
        cases.push(if cases.is_empty() { "default".to_owned() } else { pair[0].to_owned() });
    }
    cases
}

/// Of `switch_enum %0, case #E.a!enumelt: bb1, default bb2`, they are `E.a` and `default`.
fn sil_cases(switch: &str) -> Vec<String> {
    let mut cases = Vec::new();
    for part in switch.split(',').map(str::trim) {
        if let Some(case) = part.strip_prefix("case ") {
            let end = case.find(['!', ':']).unwrap_or(case.len());
            cases.push(case[..end].trim_start_matches('#').to_owned());
        } else if part.starts_with("default ") {
            cases.push("default".to_owned());
        }
    }
    cases
}
