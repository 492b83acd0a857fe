//! Places in the source program, in words.

use std::fmt;

use crate::{Frame, Source};

/// Such as `main.c:4:9`, without the line or column that the compiler left out.
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Frame { file, line, column, .. } = self;
        match (line, column) {
            (0, _) => write!(out, "{file}"),
            (_, 0) => write!(out, "{file}:{line}"),
            _ => write!(out, "{file}:{line}:{column}"),
        }
    }
}

/// Such as "`p.y` at main.c:4:9, inlined at main.c:12:3".
impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(variable) = &self.variable {
            match &self.field {
                Some(element) if element.starts_with('[') => write!(out, "`{variable}{element}`")?,
                Some(field) => write!(out, "`{variable}.{field}`")?,
                None => write!(out, "`{variable}`")?,
            }
        }
        if let Some(frame) = &self.frame {
            if self.variable.is_some() {
                out.write_str(" at ")?;
            }
            write!(out, "{frame}")?;
        }
        for call in &self.inlined_at {
            write!(out, ", inlined at {call}")?;
        }
        Ok(())
    }
}
