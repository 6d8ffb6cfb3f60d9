//! The mail of one run. A coordinator gets the same batch again and again, until it acknowledges it.

use berth_shared::time::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Result, not_found};

/// The messages of one batch, as with Orca's own server.
const BATCH: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mail {
    pub id: String,
    pub from: String,
    /// `run:ID`, `dispatch:ID` or a terminal.
    pub to: String,
    pub kind: MailKind,
    pub subject: String,
    pub body: String,
    pub priority: Priority,
    pub thread: Option<String>,
    pub payload: Option<String>,
    /// Its place among the run's mail, from 1.
    pub sequence: u64,
    /// The batch or the call that has taken it.
    pub taken_by: Option<String>,
    pub is_read: bool,
    /// Of a question, once it has one: the id and the text of the reply.
    pub answer: Option<(String, String)>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MailKind {
    #[default]
    Status,
    Dispatch,
    WorkerDone,
    MergeReady,
    Escalation,
    Handoff,
    DecisionGate,
    Question,
    Heartbeat,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    #[default]
    Normal,
    High,
    Urgent,
}

impl Mail {
    /// A `status` message without a body.
    pub fn new(id: &str, from: &str, to: &str, subject: &str, now: Timestamp) -> Self {
        Self {
            id: id.to_owned(),
            from: from.to_owned(),
            to: to.to_owned(),
            kind: MailKind::default(),
            subject: subject.to_owned(),
            body: String::new(),
            priority: Priority::default(),
            thread: None,
            payload: None,
            sequence: 0,
            taken_by: None,
            is_read: false,
            answer: None,
            created_at: now,
        }
    }

    /// Whether it is of one of these kinds. An empty list stands for all.
    pub fn is_one_of(&self, kinds: &[MailKind]) -> bool {
        kinds.is_empty() || kinds.contains(&self.kind)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mailbox {
    /// The oldest first.
    pub mail: Vec<Mail>,
    last_sequence: u64,
}

/// The oldest unread mail of a coordinator.
#[derive(Debug, PartialEq)]
pub struct Batch {
    pub id: String,
    pub mail: Vec<Mail>,
    /// It has been handed out before.
    pub is_replay: bool,
}

impl Mailbox {
    pub fn find(&self, id: &str) -> Option<&Mail> {
        self.mail.iter().find(|mail| mail.id == id)
    }

    pub fn find_mut(&mut self, id: &str) -> Option<&mut Mail> {
        self.mail.iter_mut().find(|mail| mail.id == id)
    }

    /// Adds a message, unless it is there already, and returns it. A heartbeat takes the place of its
    /// sender's last, so that heartbeats never fill a run.
    pub fn post(&mut self, mail: Mail) -> Mail {
        if let Some(earlier) = self.find(&mail.id) {
            return earlier.clone();
        }
        if mail.kind == MailKind::Heartbeat {
            let is_in_batch = |it: &Mail| it.taken_by.is_some() && !it.is_read;
            self.mail.retain(|it| it.kind != mail.kind || it.from != mail.from || is_in_batch(it));
        }
        self.last_sequence += 1;
        let mail = Mail { sequence: self.last_sequence, ..mail };
        self.mail.push(mail.clone());
        mail
    }

    /// The unread mail to an address.
    pub fn unread<'a>(&'a self, to: &'a str) -> impl Iterator<Item = &'a Mail> {
        self.mail.iter().filter(move |mail| mail.to == to && !mail.is_read)
    }

    /// The batch that is not acknowledged, or else a new one if mail of one of `kinds` waits.
    pub fn batch(&mut self, to: &str, kinds: &[MailKind]) -> Option<Batch> {
        let first = self.unread(to).next()?;
        let is_replay = first.taken_by.is_some();
        let id =
            first.taken_by.clone().unwrap_or_else(|| first.id.replacen("msg_", "delivery_", 1));
        if !is_replay {
            self.unread(to).find(|mail| mail.is_one_of(kinds))?;
            let unread = self.mail.iter_mut().filter(|mail| mail.to == to && !mail.is_read);
            unread.take(BATCH).for_each(|mail| mail.taken_by = Some(id.clone()));
        }
        let mail =
            self.unread(to).filter(|mail| mail.taken_by.as_ref() == Some(&id)).cloned().collect();
        Some(Batch { id, mail, is_replay })
    }

    /// Marks a batch as read. It may be acknowledged twice.
    pub fn acknowledge(&mut self, batch: &str) -> Result<()> {
        let taken = self.mail.iter_mut().filter(|mail| mail.taken_by.as_deref() == Some(batch));
        match taken.map(|mail| mail.is_read = true).count() {
            0 => Err(not_found("delivery", batch)),
            _ => Ok(()),
        }
    }

    /// Reads the mail of these kinds to a worker. A repeat of the same `call` gets it again.
    pub fn take(&mut self, to: &str, kinds: &[MailKind], call: &str) -> Vec<Mail> {
        let is_due = |mail: &&mut Mail| {
            mail.to == to
                && mail.is_one_of(kinds)
                && (!mail.is_read || mail.taken_by.as_deref() == Some(call))
        };
        let taken = self.mail.iter_mut().filter(is_due).take(BATCH).map(|mail| {
            (mail.is_read, mail.taken_by) = (true, Some(call.to_owned()));
            mail.clone()
        });
        taken.collect()
    }

    /// Drops the older half of what has been read, but for open questions. False if there is none.
    pub fn forget_old(&mut self) -> bool {
        let is_spent =
            |it: &Mail| it.is_read && (it.kind != MailKind::Question || it.answer.is_some());
        let spent: Vec<_> =
            self.mail.iter().filter(|it| is_spent(it)).map(|it| it.sequence).collect();
        let Some(&middle) = spent.get(spent.len().saturating_sub(1) / 2) else { return false };
        self.mail.retain(|it| !is_spent(it) || it.sequence > middle);
        true
    }
}
