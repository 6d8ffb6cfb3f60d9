//! Pasted images. A client uploads one, and types the path that it gets back.
//!
//! It does not say for which terminal, so the image goes to the TMPDIR of the one that its token
//! last opened or typed into, and is deleted with that.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::ids::{TerminalId, TokenId, UploadKey};
use berth_shared::limits;
use berth_shared::methods::TerminalUpload;
use berth_shared::terminal::State;
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result};

/// One image in base64, as much as Orca's clients send.
const IMAGE_CHARACTERS: usize = 24 << 20;
/// The images that are gathered in memory at once.
const UPLOADS: usize = 4;
/// An upload that has had no piece for this long is dropped.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const PIECE_BYTES: usize = 512 << 10;

/// The images that are on their way, and the terminal that each token has used last.
#[derive(Default)]
pub struct Pastes {
    uploads: Mutex<HashMap<UploadKey, Upload>>,
    last_used: Mutex<HashMap<TokenId, TerminalId>>,
}

struct Upload {
    token: TokenId,
    expected: usize,
    base64: String,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

impl Pastes {
    /// Notes that the caller has opened a terminal, or typed into it.
    pub(in crate::orca) fn note_use(&self, native: &NativeClient, terminal: &TerminalId) {
        let mut last_used = lock(&self.last_used);
        if last_used.len() > limits::TOKENS {
            last_used.clear();
        }
        last_used.insert(native.session.grant.token.id.clone(), terminal.clone());
    }
}

/// Begins an upload in pieces.
pub async fn start(native: &NativeClient, params: &Params) -> Result<Value> {
    native.session.grant.may_write()?;
    let expected = params.get("expectedBase64Length")?.filter(|it| *it <= IMAGE_CHARACTERS);
    let expected = expected.ok_or_else(|| Failure::invalid("an image has 18 MiB at most"))?;
    let mut uploads = lock(&native.adapter.pastes.uploads);
    if uploads.len() >= UPLOADS {
        return Err(Failure::busy());
    }
    let (key, token) = (UploadKey::generate(), native.session.grant.token.id.clone());
    uploads.insert(key.clone(), Upload { token, expected, base64: String::new() });
    tokio::spawn(drop_when_idle(native.adapter.clone(), key.clone()));
    Ok(json!({ "uploadId": key }))
}

async fn drop_when_idle(adapter: Arc<crate::orca::Adapter>, key: UploadKey) {
    let received = || lock(&adapter.pastes.uploads).get(&key).map(|upload| upload.base64.len());
    while let Some(before) = received() {
        tokio::time::sleep(IDLE_TIMEOUT).await;
        if received() == Some(before) {
            lock(&adapter.pastes.uploads).remove(&key);
        }
    }
}

/// The key in the parameters, if it is of an upload of the caller's.
fn own_key(native: &NativeClient, params: &Params) -> Result<UploadKey> {
    let uploads = lock(&native.adapter.pastes.uploads);
    let is_own =
        |key: &_| uploads.get(key).is_some_and(|it| it.token == native.session.grant.token.id);
    params.get("uploadId")?.filter(is_own).ok_or_else(unknown)
}

fn unknown() -> Failure {
    Failure::invalid("there is no such upload; paste the image again")
}

/// Takes the next piece.
pub async fn append(native: &NativeClient, params: &Params) -> Result<Value> {
    let (key, piece) = (own_key(native, params)?, params.text("contentBase64")?);
    let mut uploads = lock(&native.adapter.pastes.uploads);
    let Upload { expected, base64, .. } = uploads.get_mut(&key).ok_or_else(unknown)?;
    if params.get("offset")? != Some(base64.len()) || base64.len() + piece.len() > *expected {
        return Err(Failure::invalid("the piece is out of order, or goes past the image's end"));
    }
    base64.push_str(&piece);
    Ok(json!({ "receivedBase64Length": base64.len() }))
}

/// Saves the pieces, and returns the image's path.
pub async fn commit(native: &NativeClient, params: &Params) -> Result<Value> {
    let key = own_key(native, params)?;
    let upload = lock(&native.adapter.pastes.uploads).remove(&key).ok_or_else(unknown)?;
    if upload.base64.len() < upload.expected {
        return Err(Failure::invalid("pieces of the image are missing"));
    }
    store(native, upload.base64).await
}

/// Drops the pieces. It succeeds if there are none.
pub async fn abort(native: &NativeClient, params: &Params) -> Result<Value> {
    if let Ok(key) = own_key(native, params) {
        lock(&native.adapter.pastes.uploads).remove(&key);
    }
    Ok(json!({ "aborted": true }))
}

/// Saves an image that fits one message, and returns its path.
pub async fn save(native: &NativeClient, params: &Params) -> Result<Value> {
    store(native, params.text("contentBase64")?).await
}

async fn store(native: &NativeClient, base64: String) -> Result<Value> {
    let image = BASE64_STANDARD
        .decode(base64)
        .map_err(|_| Failure::invalid("the image is not in base64"))?;
    let last = lock(&native.adapter.pastes.last_used).get(&native.session.grant.token.id).cloned();
    let running =
        native.workspace().await?.terminals.into_iter().filter(|it| it.state == State::Running);
    let terminal = running.min_by_key(|it| (Some(&it.id) != last.as_ref(), it.created_at));
    let id =
        terminal.ok_or_else(|| Failure::named("no_active_terminal", "no terminal runs here"))?.id;
    let (key, mut path) = (UploadKey::generate(), None);
    for (piece, offset) in image.chunks(PIECE_BYTES).zip((0..).step_by(PIECE_BYTES)) {
        let upload = TerminalUpload {
            id: id.clone(),
            key: key.clone(),
            name: "pasted.png".to_owned(),
            size: image.len() as u64,
            offset,
            data: BASE64_STANDARD.encode(piece),
        };
        path = native.call(upload).await?.path;
    }
    path.map(Value::from).ok_or_else(|| Failure::invalid("the image is empty"))
}
