//! Standard input and output. `Connection::stdio` would end at the first message that is not JSON-RPC.

use std::io;
use std::thread::{JoinHandle, spawn};

use lsp_server::{Connection, Message};

use crate::run::say;

/// The thread is the writer, which ends once the connection is dropped and all is sent.
pub fn connect() -> (Connection, JoinHandle<io::Result<()>>) {
    let ((sender, outgoing), (incoming, receiver)) =
        (crossbeam_channel::bounded(0), crossbeam_channel::bounded(0));
    spawn(move || {
        let mut input = io::stdin().lock();
        while let Some(message) = next_message(&mut input)
            && incoming.send(message).is_ok()
        {}
    });
    let writer = spawn(move || {
        outgoing.iter().try_for_each(|message: Message| message.write(&mut io::stdout().lock()))
    });
    (Connection { sender, receiver }, writer)
}

fn next_message(input: &mut impl io::BufRead) -> Option<Message> {
    const MAX_QUOTED: usize = 200;
    loop {
        let why = match Message::read(input) {
            Ok(message) => return message,
            Err(error) => error.to_string(),
        };
        say(&format!(
            "irdb: language server: {}",
            why.chars().take(MAX_QUOTED).collect::<String>()
        ));
        // After a bad header there is no telling where the next message starts.
        if !why.starts_with("malformed LSP payload") {
            return None;
        }
    }
}
