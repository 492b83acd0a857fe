//! Standard input and output. `Connection::stdio` would end at the first message that is not JSON-RPC.

use std::io;
use std::thread::{JoinHandle, spawn};

use crossbeam_channel::{Receiver, Sender};
use lsp_server::{Connection, Message};

use crate::terminal::say;

/// How many characters of a complaint about a message are printed. It quotes the whole message.
const MAX_QUOTED: usize = 200;

/// The thread is the writer, which ends once the connection is dropped and all is sent.
pub fn connect() -> (Connection, JoinHandle<io::Result<()>>) {
    let (sender, outgoing) = crossbeam_channel::bounded(0);
    let (incoming, receiver) = crossbeam_channel::bounded(0);
    spawn(move || read_all(incoming));
    let writer = spawn(move || write_all(outgoing));
    (Connection { sender, receiver }, writer)
}

fn read_all(incoming: Sender<Message>) {
    let mut input = io::stdin().lock();
    while let Some(message) = next_message(&mut input) {
        if incoming.send(message).is_err() {
            return;
        }
    }
}

fn write_all(outgoing: Receiver<Message>) -> io::Result<()> {
    for message in outgoing {
        message.write(&mut io::stdout().lock())?;
    }
    Ok(())
}

fn next_message(input: &mut impl io::BufRead) -> Option<Message> {
    loop {
        let why = match Message::read(input) {
            Ok(message) => return message,
            Err(error) => error.to_string(),
        };
        let quoted: String = why.chars().take(MAX_QUOTED).collect();
        say(&format!("irdb: language server: {quoted}"));
        // After a bad header there is no telling where the next message starts.
        if !why.starts_with("malformed LSP payload") {
            return None;
        }
    }
}
