//! From standard input to requests and notifications.
//!
//! `lsp_server::Message::read` would drop a change whose text holds invalid UTF-8, and allocates
//! whatever length a header claims.

use std::io::{self, BufRead, Read};

use crossbeam_channel::{Receiver, Sender};
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId};
use lsp_types::{DidChangeTextDocumentNotification, Notification as _};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::outbox::Outbox;

const LENGTH_HEADER: &str = "content-length:";

/// Reads on a thread of its own. What is no message gets its error through `out`.
pub fn start(out: Outbox) -> Receiver<Message> {
    let (sender, messages) = crossbeam_channel::bounded(0);
    std::thread::spawn(move || read_all(&sender, &out));
    messages
}

fn read_all(messages: &Sender<Message>, out: &Outbox) {
    let mut input = io::stdin().lock();
    while let Ok(Some(body)) = read_body(&mut input, out) {
        if let Some(message) = decode(body, out)
            && messages.send(message).is_err()
        {
            return;
        }
    }
}

/// `None` at the end of the input.
fn read_body(input: &mut impl BufRead, out: &Outbox) -> io::Result<Option<Vec<u8>>> {
    let mut length = None;
    let mut has_headers = false;
    loop {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(line.trim_ascii()).to_ascii_lowercase();
        if !line.is_empty() {
            has_headers = true;
            // After a message of unknown length, the next header follows it on the same line.
            if let Some((_, number)) = line.rsplit_once(LENGTH_HEADER) {
                length = number.trim().parse::<u64>().ok();
            }
        } else if let Some(length) = length {
            let mut body = Vec::new();
            let read = input.take(length).read_to_end(&mut body)?;
            return Ok((read as u64 == length).then_some(body));
        } else if std::mem::take(&mut has_headers) {
            out.refuse(&Value::Null, ErrorCode::ParseError, "a header has no valid Content-Length");
        }
    }
}

/// `None` for a response, since none matters, and for what is no message. That gets its error here.
fn decode(body: Vec<u8>, out: &Outbox) -> Option<Message> {
    // An editor may hold bytes that are no UTF-8, or half of a surrogate pair, and sends them as they are.
    let text = match String::from_utf8(body) {
        Ok(text) => text,
        Err(error) => String::from_utf8_lossy(error.as_bytes()).into_owned(),
    };
    let parsed = serde_json::from_str(&text)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(&text)));
    match parsed {
        Ok(Value::Object(fields)) => return from_fields(fields, out),
        Ok(_) => out.refuse(&Value::Null, ErrorCode::InvalidRequest, "a message must be an object"),
        Err(error) => out.refuse(&Value::Null, ErrorCode::ParseError, &error.to_string()),
    }
    // No editor shows an error that belongs to no request.
    if text.contains(DidChangeTextDocumentNotification::METHOD.as_str()) {
        out.warn("a change could not be read; close the document and open it again");
    }
    None
}

fn from_fields(mut fields: Map<String, Value>, out: &Outbox) -> Option<Message> {
    let id = fields.remove("id");
    let refuse = |why| {
        let id = id.as_ref().filter(|id| id.is_number() || id.is_string());
        out.refuse(&id, ErrorCode::InvalidRequest, why);
        None
    };
    let method = match fields.remove("method") {
        Some(Value::String(method)) => method,
        None if fields.contains_key("result") || fields.contains_key("error") => {
            tracing::debug!(?id, error = ?fields.get("error"), "the client answered");
            return None;
        }
        _ => return refuse("a request needs a `method`, as a string"),
    };
    let params = fields.remove("params").unwrap_or_default();
    // Some clients write a notification's missing id as null.
    let Some(id) = id.as_ref().filter(|id| !id.is_null()) else {
        return Some(Notification { method, params }.into());
    };
    match RequestId::deserialize(id) {
        Ok(id) => Some(Request { id, method, params }.into()),
        Err(_) => refuse("an `id` must be a string or a 32-bit integer"),
    }
}

/// Puts U+FFFD, which is as wide, for each escape that is half of a surrogate pair.
fn without_lone_surrogates(json: &str) -> String {
    const ESCAPE_LEN: usize = r"\u0000".len();
    let unit_at = |at: usize| {
        let digits = json.get(at..at + ESCAPE_LEN)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut mended = String::with_capacity(json.len());
    let mut copied = 0;
    let mut at = 0;
    while at < json.len() {
        if json.as_bytes()[at] != b'\\' {
            at += 1;
            continue;
        }
        match (unit_at(at), unit_at(at + ESCAPE_LEN)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => at += 2 * ESCAPE_LEN,
            (Some(0xD800..=0xDFFF), _) => {
                mended.extend([&json[copied..at], "\u{fffd}"]);
                at += ESCAPE_LEN;
                copied = at;
            }
            // The escaped character may be a backslash itself.
            _ => at += 2,
        }
    }
    mended + &json[copied..]
}
