//! Standard output, on a thread of its own, so that a client which is slow to read holds up no edit.

use std::io::{self, BufWriter, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{JoinHandle, spawn};

use crossbeam_channel::{Receiver, Sender};
use irdb::render::plain;
use lsp_server::{ErrorCode, RequestId};
use lsp_types::{MessageType, Notification, Request, ShowMessageNotification, ShowMessageParams};
use serde::Serialize;
use serde_json::json;

use super::json::Json;

enum Outgoing {
    /// `payload` is the last field of an object that `opening` starts. It may be too large to copy.
    Message {
        opening: String,
        payload: Vec<u8>,
    },
    End,
}

fn write_all(outgoing: &Receiver<Outgoing>) -> io::Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    while let Ok(Outgoing::Message { opening, payload }) = outgoing.recv() {
        write!(output, "Content-Length: {}\r\n\r\n{opening}", opening.len() + payload.len() + 1)?;
        output.write_all(&payload)?;
        output.write_all(b"}")?;
        output.flush()?;
    }
    Ok(())
}

/// Sends messages without waiting. If the client is gone, the main loop ends on its next turn.
#[derive(Clone)]
pub struct Outbox(Sender<Outgoing>);

impl Outbox {
    /// The thread ends once the outbox is closed and all is sent.
    pub fn start() -> (Outbox, JoinHandle<io::Result<()>>) {
        let (frames, outgoing) = crossbeam_channel::unbounded();
        (Outbox(frames), spawn(move || write_all(&outgoing)))
    }

    /// `fields` ends with the key of `payload`.
    fn send(&self, fields: std::fmt::Arguments<'_>, payload: Json) {
        let opening = format!(r#"{{"jsonrpc":"2.0",{fields}:"#);
        let payload = payload.into_bytes();
        tracing::trace!(%opening, bytes = payload.len(), "sending");
        _ = self.0.send(Outgoing::Message { opening, payload });
    }

    pub fn answer(&self, id: &RequestId, result: Json) {
        self.send(format_args!(r#""id":{},"result""#, json!(id)), result);
    }

    /// `id` is null for a message whose own cannot be read.
    pub fn refuse(&self, id: &impl Serialize, code: ErrorCode, why: &str) {
        let error = json!({"code": code as i32, "message": why});
        tracing::debug!(id = %json!(id), ?code, why, "refused");
        self.send(format_args!(r#""id":{},"error""#, json!(id)), Json::of(&error));
    }

    pub fn notify<N: Notification>(&self, params: &N::Params) {
        self.send(format_args!(r#""method":"{}","params""#, N::METHOD.as_str()), Json::of(params));
    }

    /// Sends a request whose answer does not matter.
    pub fn ask<R: Request>(&self, params: &R::Params) {
        self.ask_with::<R>(Json::of(params));
    }

    pub fn ask_with<R: Request>(&self, params: Json) {
        static SENT: AtomicU64 = AtomicU64::new(0);
        let id = format!("irdb/{}", SENT.fetch_add(1, Relaxed));
        let method = R::METHOD.as_str();
        // JSON-RPC has no null parameters: they are left out.
        if params.is_null() {
            self.send(format_args!(r#""id":"{id}","method""#), Json::of(&method));
        } else {
            self.send(format_args!(r#""id":"{id}","method":"{method}","params""#), params);
        }
    }

    /// Puts a message before the user.
    pub fn show(&self, kind: MessageType, text: &str) {
        let message = format!("irdb: {}", plain(text));
        self.notify::<ShowMessageNotification>(&ShowMessageParams { kind, message });
    }

    pub fn warn(&self, text: &str) {
        tracing::warn!("{}", plain(text));
        self.show(MessageType::Warning, text);
    }

    /// Nothing that is sent after this goes out.
    pub fn close(self) {
        _ = self.0.send(Outgoing::End);
    }
}
