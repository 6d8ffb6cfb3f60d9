//! The methods that talk with an agent: messages, answers to its questions, and its own answers.

use std::time::Duration;

use berth_shared::ids::{MessageId, TerminalId};
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::{Call, Report};
use berth_shared::message::Message;
use berth_shared::methods::{AgentAnswer, AgentTell, AgentWithdraw, Answer, Explanation, Sign};
use berth_shared::status::Source;
use berth_shared::terminal::{State, Terminal};
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result, limits};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Context, label};
use crate::bounds::check_length;
use crate::work::terminals::calls::{self, Asked};

/// What an end may take beyond the grace period.
const END_MARGIN: Duration = Duration::from_secs(3);

impl Context {
    /// The record of the terminal that an id or an agent's name stands for.
    pub(super) fn select(&self, text: &str) -> Result<TerminalRecord> {
        self.record(&self.fleet().read(|registry| registry.select_agent(text))?)
    }

    /// Queues a message, waking its agent if need be, and waits for its fate if that is asked for.
    pub async fn tell(&self, asked: AgentTell) -> Result<Message> {
        let AgentTell { id, text, key, wait, timeout } = asked;
        if text.trim().is_empty() {
            return Err(Error::invalid("the message is empty"));
        }
        check_length("message", &text, limits::PROMPT_BYTES)
            .map_err(|error| error.hint("put it in a file, and name the file in the message"))?;
        let message =
            label("key", key)?.map_or_else(MessageId::generate, |it| MessageId::of_key(&it));
        let time_limit = timeout.unwrap_or(Span(limits::WAIT_DEFAULT));
        let (terminal, began) = (self.select(&id)?.id, Instant::now());
        let call = |wait| Call::Tell { id: message.clone(), text: text.clone(), wait };
        let (record, queued) = self.queue(&terminal, &message, &call(false), time_limit).await?;
        if wait != Some(true) || !queued.is_queued() {
            return Ok(queued);
        }
        let _viewer = self.add_viewer(&terminal).await?;
        self.deadline.extend(time_limit.0);
        match timeout_at(began + time_limit.0, self.calls().ask(&record, &call(true))).await {
            Ok(Ok(Asked::Answered(settled, _))) => Ok(settled),
            Ok(Ok(Asked::Ended(record))) => {
                find(&record, &message).ok_or_else(|| calls::ended(&record))
            }
            Ok(Err(error)) => Err(error),
            Err(_) => {
                let listed = find(&self.record(&terminal)?, &message).and_then(|it| it.reason);
                let why = listed.map(|reason| format!(": {reason}")).unwrap_or_default();
                let text =
                    format!("waited {time_limit}, and message {message} is still queued{why}");
                let hint = "it stays in the queue, so do not send it again";
                Err(Error::new(Code::Timeout, text).hint(hint).with("id", &message))
            }
        }
    }

    /// Hands a message to the terminal's worker, which for an agent that sleeps is a new one.
    async fn queue(
        &self,
        id: &TerminalId,
        message: &MessageId,
        call: &Call,
        memory_wait: Span,
    ) -> Result<(TerminalRecord, Message)> {
        let record = self.record(id)?;
        let turn = self.services.health.quotas.worker_call_turn(&self.holder()).await;
        match self.ask(&record, call).await {
            Ok(Asked::Answered(queued, _)) => return Ok((record, queued)),
            Err(error) if error.code != Code::TerminalEnded => return Err(error),
            _ => drop(turn),
        }
        let mut record = self.until_ended(&record).await?;
        if let Some(earlier) = find(&record, message) {
            return Ok((record, earlier));
        }
        if record.state == State::Ended && record.is_asleep() {
            self.resume_one(record, Some(memory_wait)).await?;
            record = self.record(id)?;
        }
        match self.ask(&record, call).await? {
            Asked::Answered(queued, _) => Ok((record, queued)),
            Asked::Ended(record) if record.session.is_some() && record.closed_at.is_none() => {
                Err(calls::ended(&record)
                    .hint(format!("continue it with `berth agent resume {id}`")))
            }
            Asked::Ended(record) => Err(calls::ended(&record)),
        }
    }

    /// Waits a while for a run that is ending to end, and returns the terminal's record then.
    pub(super) async fn until_ended(&self, run: &TerminalRecord) -> Result<TerminalRecord> {
        let time_limit = self.services.config.terminal.grace + END_MARGIN;
        self.deadline.extend(time_limit);
        let is_over = self.fleet().until(&run.id, |registry| {
            registry.current(run).is_none_or(|now| now.state == State::Ended).then_some(())
        });
        let _ = timeout(time_limit, is_over).await;
        self.record(&run.id)
    }

    /// Has the worker take a message out of its queue.
    pub async fn withdraw(&self, asked: AgentWithdraw) -> Result<Message> {
        self.ask_running(&self.select(&asked.id)?.id, Call::Withdraw(asked.message)).await
    }

    /// Has the worker pick a choice of the question on its screen.
    pub async fn answer_question(&self, asked: AgentAnswer) -> Result<Terminal> {
        let AgentAnswer { id, question, choice } = asked;
        let id = self.select(&id)?.id;
        let told: Report = self.ask_running(&id, Call::Choose { question, choice }).await?;
        self.take_status(&told)
    }

    /// Records the status of a report that answers a call, and returns its terminal.
    pub(super) fn take_status(&self, told: &Report) -> Result<Terminal> {
        self.fleet().apply(|registry| {
            registry.handle_status(told);
            registry.terminal(&told.header.id)
        })
    }

    /// An agent's last answer, from its worker or from its saved screen.
    pub async fn last_answer(&self, id: &str) -> Result<Answer> {
        let record = self.select(id)?;
        let answer = match self.ask::<Option<Answer>>(&record, &Call::LastAnswer).await? {
            Asked::Answered(answer, _) => answer,
            Asked::Ended(record) => self.services.store.saved_screen(&record).await?.answer,
        };
        answer.ok_or_else(|| {
            Error::new(Code::NotFound, format!("no answer of terminal {} is known", record.id))
                .hint(format!("`berth terminal read {}` shows what it has printed", record.id))
        })
    }

    /// The signs behind a terminal's status.
    pub async fn explain(&self, id: &str) -> Result<Explanation> {
        let record = self.select(id)?;
        let _turn = self.services.health.quotas.worker_call_turn(&self.holder()).await;
        let text = match self.ask(&record, &Call::Explain).await {
            Ok(Asked::Answered(explanation, _)) => return Ok(explanation),
            Ok(Asked::Ended(record)) if record.is_asleep() => {
                "it sleeps, and a message wakes it".into()
            }
            Ok(Asked::Ended(_)) => "its processes have ended".into(),
            Err(error) => error.message,
        };
        let Terminal { status, profile, .. } = self.fleet().terminal(&record.id)?;
        Ok(Explanation { status, profile, signs: vec![Sign { source: Source::Process, text }] })
    }
}

fn find(record: &TerminalRecord, id: &MessageId) -> Option<Message> {
    record.messages.iter().find(|message| message.id == *id).cloned()
}
