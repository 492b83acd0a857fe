//! Follows each function through a log: which dumps changed it, and which passes went unseen.
//!
//! A loop pass prints only its loop, so what it did first shows in the function's next whole dump,
//! under the banner of another pass:
//!
//! ```text
//! After LoopSimplifyPass on f                          whole
//! After LoopIdiomRecognizePass on loop in function f   a loop: unseen
//! After GVNPass on f                                   whole, with the work of both
//! ```
//!
//! Each function keeps the unseen passes since its latest whole dump, and the next one takes them.

use irdb_ir::Banner;
use rustc_hash::FxHashMap;

use super::Dump;
use super::scan::Event;
use crate::FunctionId;
use crate::store::{File, Segment};

pub(super) struct Timeline<'a> {
    dumps: Vec<Dump>,
    tracks: FxHashMap<&'a str, Track>,
    /// The function that passes are working on. Not every banner of a loop names it.
    current: Option<&'a str>,
    latest_banner: Option<Banner>,
}

/// What is known of one function so far.
#[derive(Default)]
struct Track {
    latest: Option<Latest>,
    unseen: Vec<String>,
    /// For each [`Dump::pass`], the places of its dumps among all dumps.
    runs: FxHashMap<Option<String>, Vec<usize>>,
}

struct Latest {
    place: usize,
    code_hash: u128,
}

impl<'a> Timeline<'a> {
    pub fn new(file: &'a File) -> Self {
        let names = file.functions().map(|(_, dump)| dump.function_name());
        let tracks = names.map(|name| (name, Track::default())).collect();
        Timeline { dumps: Vec::new(), tracks, current: None, latest_banner: None }
    }

    pub fn add_event(&mut self, event: Event) {
        let Event::Banner(banner) = event else { return self.mark_unseen() };
        if let Some(subject) = &banner.subject {
            if let Some((&name, _)) = self.tracks.get_key_value(subject.as_str()) {
                self.current = Some(name);
            } else if banner.names_function {
                self.current = None;
            }
        }
        let deleted_loop = banner.deleted_loop;
        self.latest_banner = Some(banner);
        if deleted_loop {
            self.mark_unseen();
        }
    }

    /// Notes that the latest banner's pass ran on the current function without printing it.
    fn mark_unseen(&mut self) {
        let Some(banner) = &self.latest_banner else { return };
        let Some(track) = self.current.and_then(|name| self.tracks.get_mut(name)) else { return };
        if !track.unseen.contains(&banner.pass) {
            track.unseen.push(banner.pass.clone());
        }
    }

    pub fn add_dump(&mut self, function: FunctionId, segment: &'a Segment, code_hash: u128) {
        let name = segment.function_name();
        self.current = Some(name);
        let track = self.tracks.entry(name).or_default();
        let place = self.dumps.len();
        let previous = track.latest.replace(Latest { place, code_hash });
        let mut dump = Dump {
            function,
            is_change: previous.is_none_or(|previous| previous.code_hash != code_hash),
            run: 1,
            runs: 1,
            unseen: std::mem::take(&mut track.unseen),
            unseen_later: Vec::new(),
            banner: segment.banner.clone(),
        };
        let pass = dump.pass();
        dump.unseen.retain(|unseen| Some(unseen) != pass.as_ref());
        track.runs.entry(pass).or_default().push(place);
        self.dumps.push(dump);
    }

    pub fn finish(mut self) -> Vec<Dump> {
        for track in self.tracks.into_values() {
            for places in track.runs.values() {
                for (run, &place) in (1..).zip(places) {
                    self.dumps[place].run = run;
                    self.dumps[place].runs = places.len() as u32;
                }
            }
            if let Some(latest) = track.latest {
                self.dumps[latest.place].unseen_later = track.unseen;
            }
        }
        self.dumps
    }
}
