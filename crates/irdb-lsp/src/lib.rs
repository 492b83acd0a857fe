//! irdb's language server, as `irdb lsp` runs it. It uses the public library alone.
//!
//! This thread owns the database and only applies edits. Requests and diagnostics run on snapshots
//! in other threads, so an edit cancels them and never waits long. Source files are
//! served apart, in `source`, from the IR that a build leaves on disk.

mod actions;
mod calls;
mod capabilities;
mod changes;
mod client;
mod context;
mod convert;
mod diagnostics;
mod document;
mod guard;
mod hints;
mod hover;
mod incoming;
mod json;
mod line_ends;
mod log;
mod names;
mod outbox;
mod outline;
mod queue;
mod requests;
mod server;
mod source;
mod uri;

use std::fmt::Display;

use crossbeam_channel::{Receiver, select_biased};
use irdb_driver::allocator;
use irdb_driver::args::BuildArgs;
use irdb_driver::{Failure, Options, Outcome};
use irdb_project::Mode;
use lsp_server::{ErrorCode, Message, Request};
use lsp_types::{ExitNotification, InitializeRequest, Notification as _, Request as _};
use serde_json::json;

use self::client::{Client, SourceOptions};
use self::json::Json;
use self::outbox::Outbox;
use self::server::Server;

// A documentation comment here would replace the summary in `--help`.
#[derive(clap::Args)]
pub struct LspArgs {
    /// Some editors pass this. There is no other transport.
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    build: BuildArgs,
}

/// Serves the client on standard input and output, until it says `exit` or goes away.
///
/// This is meant to be a process's whole work: it installs the logger if `IRDB_LOG` is set, turns
/// huge pages off, and leaves its threads running.
pub fn run(args: &LspArgs, options: &Options) -> Result<Outcome, Failure> {
    log::start()?;
    allocator::use_small_pages();
    let (out, writer) = Outbox::start();
    let messages = incoming::start(out.clone());
    let is_shut_down = serve(&messages, &out, args, options);
    out.close();
    writer.join().map_err(|_| broken("the writer failed"))??;
    // The protocol asks for status 1 after an exit without a shutdown.
    Ok(if is_shut_down? { Outcome::Clean } else { Outcome::InputHasErrors })
}

fn broken(why: impl Display) -> Failure {
    Failure::Usage(format!("language server: {why}"))
}

/// `None` if the client leaves first.
fn await_initialize(messages: &Receiver<Message>, out: &Outbox) -> Option<Request> {
    for message in messages {
        match message {
            Message::Request(request) if request.method == InitializeRequest::METHOD.as_str() => {
                return Some(request);
            }
            Message::Request(request) => {
                out.refuse(&request.id, ErrorCode::ServerNotInitialized, "send `initialize` first");
            }
            Message::Notification(note) if note.method == ExitNotification::METHOD.as_str() => {
                break;
            }
            Message::Notification(note) => {
                out.warn(&format!("{} came before `initialize`, and is ignored", note.method));
            }
            Message::Response(_) => {}
        }
    }
    None
}

/// Runs until the client says `exit` or goes away. Returns whether it asked for a shutdown first.
fn serve(
    messages: &Receiver<Message>,
    out: &Outbox,
    args: &LspArgs,
    options: &Options,
) -> Result<bool, Failure> {
    let Some(Request { id, params, .. }) = await_initialize(messages, out) else {
        return Ok(false);
    };
    let client = Client::new(&params);
    let sources = SourceOptions::new(
        &params,
        args.build.settings(Mode::Unoptimized, options.jobs),
        args.build.cache.clone(),
    );
    tracing::info!(?client, serves_sources = sources.is_some(), "initialized");
    let offer = capabilities::offer(&params, client, sources.is_some(), &options.setup.languages());
    let info = json!({"name": "irdb", "version": env!("CARGO_PKG_VERSION")});
    out.answer(&id, Json::of(&json!({"capabilities": offer.capabilities, "serverInfo": info})));

    let (events, inbox) = crossbeam_channel::unbounded();
    // This sender outlives the loop, which would spin on a closed channel.
    let (listener, news) = crossbeam_channel::unbounded();
    let mut server = Server::new(&params, sources, options, out.clone(), events, listener.clone())?;
    server.register_when_initialized(offer.registrations);
    loop {
        let alarm = server.alarm().map_or(crossbeam_channel::never(), crossbeam_channel::at);
        // The client comes first, because its next edit may make any result stale.
        select_biased! {
            recv(messages) -> message => {
                let Ok(message) = message else { break };
                if server.message(message).is_break() {
                    break;
                }
            }
            recv(inbox) -> event => {
                if let Ok(event) = event {
                    server.event(event);
                }
            }
            recv(news) -> news => {
                if let Ok(news) = news {
                    server.hear(news);
                }
            }
            recv(alarm) -> _ => {}
        }
        server.keep_going();
    }
    Ok(server.is_shut_down())
}
