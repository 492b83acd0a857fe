//! Messages, colour and the progress bar.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use irdb::render::plain;

use crate::failure::Failure;
use crate::stdout::Stdout;

/// Writes a line to standard error, which drops any colours if it is no terminal. There is nowhere
/// to report a failure to do so.
pub fn say(line: &str) {
    _ = anstream::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn complain(failure: &Failure) {
    say(&format!("irdb: {}", plain(&failure.to_string())));
}

pub fn stdout_wants_colour() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// A bar that appears once a run has taken long enough to need one.
pub struct Progress {
    bar: ProgressBar,
    /// `None` once it has appeared, or if it never will.
    appears_at: Option<Instant>,
}

impl Progress {
    pub fn new(functions: usize, started: Instant) -> Self {
        Progress::counting(functions, "functions", started)
    }

    pub fn counting(total: usize, things: &str, started: Instant) -> Self {
        const DELAY: Duration = Duration::from_millis(300);
        let bar = ProgressBar::with_draw_target(Some(total as u64), ProgressDrawTarget::hidden());
        let template = format!("{{bar:40}} {{pos}}/{{len}} {things}");
        if let Ok(style) = ProgressStyle::with_template(&template) {
            bar.set_style(style);
        }
        let appears_at = if io::stderr().is_terminal() { Some(started + DELAY) } else { None };
        Progress { bar, appears_at }
    }

    pub fn advance(&mut self) {
        self.advance_by(1);
    }

    pub fn advance_by(&mut self, done: usize) {
        self.bar.inc(done as u64);
        if self.appears_at.is_some_and(|moment| Instant::now() > moment) {
            self.appears_at = None;
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Standard output, kept from tearing the progress bar.
pub struct Screen<'a> {
    pub out: &'a mut BufWriter<Stdout>,
    pub progress: Progress,
}

impl Write for Screen<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.progress.bar.is_hidden() || !io::stdout().is_terminal() {
            return self.out.write(bytes);
        }
        self.progress.bar.suspend(|| {
            self.out.write_all(bytes)?;
            self.out.flush()?;
            Ok(bytes.len())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
