//! The notes that clients keep with the server, which never reads them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use berth_shared::ids::NoteName;
use berth_shared::ipc::record::{Key, Record};
use berth_shared::methods::{self, Done, NoteList, ServerAnnotate};
use berth_shared::{Code, Error, Result, limits};

use crate::work::storage::journal::{Journal, Write};

/// Holds every note, and writes each change to the journal.
pub struct ServerNotes {
    journal: Arc<Journal>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    texts: BTreeMap<NoteName, String>,
    /// The store has been read, or the mirror had every note.
    is_complete: bool,
}

impl ServerNotes {
    /// Starts with the notes among the mirror's records, which are never older than the store's.
    pub fn new(journal: Arc<Journal>, mirrored: &[Record]) -> Self {
        let mut state = State::default();
        for record in mirrored {
            match record {
                Record::Note(name, text) => drop(state.texts.insert(name.clone(), text.clone())),
                Record::AllNotes => state.is_complete = true,
                _ => {}
            }
        }
        Self { journal, state: Mutex::new(state) }
    }

    /// Takes in what the store holds, and gives the store and the mirror what each lacks.
    pub fn load(&self, stored: &[Record]) {
        let mut state = self.state();
        for record in stored {
            if let Record::Note(name, text) = record
                && !self.journal.queues().is_deleting(&record.key())
            {
                state.texts.entry(name.clone()).or_insert_with(|| text.clone());
            }
        }
        state.is_complete = true;
        drop(state);
        self.write_all();
    }

    /// Writes every note again, for a runtime directory that was emptied.
    pub fn write_all(&self) {
        let state = self.state();
        let notes = state.texts.iter().map(|(name, text)| Record::Note(name.clone(), text.clone()));
        let mark = (state.is_complete && !state.texts.is_empty()).then_some(Record::AllNotes);
        self.journal.write(notes.chain(mark).map(Write::Put).collect());
    }

    /// The notes whose names begin with a prefix.
    pub fn list(&self, asked: methods::ServerNotes) -> Result<NoteList> {
        let prefix = asked.prefix.unwrap_or_default();
        let mut notes = BTreeMap::new();
        for (name, text) in &self.complete_state()?.texts {
            notes.extend(name.as_str().starts_with(&prefix).then(|| (name.clone(), text.clone())));
        }
        Ok(NoteList { notes })
    }

    /// Makes all of the changes or none, and waits until they are durable.
    pub async fn set(&self, ServerAnnotate { notes }: ServerAnnotate) -> Result<Done> {
        {
            let mut state = self.complete_state()?;
            let kept = state.texts.iter().filter(|(name, _)| !notes.contains_key(name));
            let after = kept.map(|(_, text)| text).chain(notes.values().flatten());
            let (count, bytes) =
                after.fold((0, 0), |(count, bytes), it| (count + 1, bytes + it.len()));
            if count > limits::SERVER_NOTES || bytes > limits::SERVER_NOTES_BYTES {
                let message = format!(
                    "the server keeps {} notes at most, of {} bytes in all",
                    limits::SERVER_NOTES,
                    limits::SERVER_NOTES_BYTES
                );
                return Err(Error::new(Code::LimitReached, message));
            }
            let mut writes = vec![Write::Put(Record::AllNotes)];
            for (name, text) in notes {
                match text {
                    Some(text) => {
                        writes.push(Write::Put(Record::Note(name.clone(), text.clone())));
                        state.texts.insert(name, text);
                    }
                    None => writes
                        .extend(state.texts.remove(&name).map(|_| Write::Delete(Key::Note(name)))),
                }
            }
            self.journal.write(writes);
        }
        self.journal.durable().await.map(|()| Done {})
    }

    fn complete_state(&self) -> Result<MutexGuard<'_, State>> {
        Some(self.state()).filter(|state| state.is_complete).ok_or_else(|| {
            Error::new(Code::StorageStalled, "the server has not read its store yet")
                .hint("try again")
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}
