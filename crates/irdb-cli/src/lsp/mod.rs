//! `irdb lsp`: a language server on the public library alone.
//!
//! This thread owns the database and only applies edits. Requests and diagnostics run on snapshots
//! in other threads, so an edit cancels them and never waits long.

mod actions;
mod calls;
mod client;
mod context;
mod convert;
mod diagnostics;
mod document;
mod hints;
mod hover;
mod names;
mod outline;
mod requests;
mod server;
mod transport;

use std::fmt::Display;

use crossbeam_channel::select_biased;
use lsp_server::Connection;
use lsp_types::{InitializeResult, ServerInfo};

use self::client::Client;
use self::server::Server;
use crate::args::Options;
use crate::failure::{Failure, Outcome};

pub fn run(options: &Options) -> Result<Outcome, Failure> {
    let (connection, writer) = transport::connect();
    let client = initialize(&connection)?;
    let outcome = serve(connection, client, options);
    writer.join().map_err(|_| broken("the writer failed"))??;
    Ok(outcome)
}

fn broken(why: impl Display) -> Failure {
    Failure::Usage(format!("language server: {why}"))
}

fn initialize(connection: &Connection) -> Result<Client, Failure> {
    let (id, params) = connection.initialize_start().map_err(broken)?;
    let client = Client::new(&params);
    let info = ServerInfo { name: "irdb".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
    let result = InitializeResult {
        capabilities: requests::capabilities(client.encoding),
        server_info: Some(info),
    };
    connection.initialize_finish(id, serde_json::to_value(result)?).map_err(broken)?;
    Ok(client)
}

/// Runs until the client says `exit` or goes away, and then drops the connection.
fn serve(connection: Connection, client: Client, options: &Options) -> Outcome {
    let (events, inbox) = crossbeam_channel::unbounded();
    let mut server = Server::new(client, options.memory, connection.sender.clone(), events);
    loop {
        // The client comes first, because its next edit may make any result stale.
        select_biased! {
            recv(connection.receiver) -> message => {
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
        }
        server.keep_going();
    }
    // The protocol asks for status 1 after an exit without a shutdown.
    if server.is_shut_down() { Outcome::Clean } else { Outcome::InputHasErrors }
}
