//! Puts the signs behind a status into words.

use std::time::{Duration, Instant};

use berth_shared::error::quote;
use berth_shared::ipc::terminal::HookEvent;
use berth_shared::methods::{Explanation, Sign};
use berth_shared::process;
use berth_shared::status::Source;
use berth_shared::time::Span;

use crate::terminal::Worker;
use crate::terminal::sight::{InputBox, Reads, Sight};

/// Processes that are named. A build may have hundreds.
const LISTED_PROCESSES: usize = 8;

impl Worker {
    /// The status as of now, with all that it was worked out from.
    pub(in crate::terminal) fn explain(&mut self, now: Instant) -> Explanation {
        self.look(now);
        self.status.doubt(now);
        self.advance_messages(now);
        self.tell_status(now);
        let ago = |at: Instant| Span(Duration::from_secs((now - at).as_secs()));
        let (monitor, title) = (&self.status, self.output.title());
        let mut signs = screen_signs(monitor.observer.sight(), monitor.agent.is_some());
        signs.extend(title.map(|title| (Source::Title, format!("the title is {}", quote(title)))));
        let hook = monitor.agent.as_ref().and_then(|agent| agent.hook()).map(|event| match event {
            HookEvent::Working => "a hook says that a turn has begun",
            HookEvent::NeedsInput => "a hook says that input is needed",
            HookEvent::Failed => "a hook says that the turn has failed",
            _ => "a hook says that the turn is over",
        });
        signs.extend(hook.map(|text| (Source::Report, text.to_owned())));
        if let count @ 1.. = self.conversation.ignored {
            signs.push((
                Source::Report,
                format!("reports about other sessions were ignored: {count}"),
            ));
        }
        signs.push((
            Source::Output,
            match monitor.printed_at {
                Some(at) => format!("the last output was {} ago", ago(at)),
                None => "nothing has been printed".to_owned(),
            },
        ));
        signs.extend(
            monitor
                .touched_at
                .map(|at| (Source::Input, format!("the last input was {} ago", ago(at)))),
        );
        signs.extend(self.process_signs());
        let waiting = self.inbox.listed().into_iter().find(|message| message.is_queued());
        signs.extend(waiting.map(|message| {
            let reason = message.reason.unwrap_or_else(|| "it is being delivered".to_owned());
            (Source::Prompt, format!("message {} is queued: {reason}", message.id))
        }));
        Explanation {
            status: self.report.status.clone().unwrap_or_default().1,
            profile: self.report.profile.clone(),
            signs: signs.into_iter().map(|(source, text)| Sign { source, text }).collect(),
        }
    }

    fn process_signs(&self) -> Vec<(Source, String)> {
        let Some(foreground) = self.program.foreground() else { return Vec::new() };
        let reads = match foreground.reads() {
            Reads::Keys => "the program reads keys",
            Reads::Line => "the program waits for a line",
            Reads::HiddenLine => "the terminal takes a line without echoing it",
            Reads::Nothing => "no process waits in a read of the terminal",
        };
        let members = foreground.members();
        let processes = members.iter().take(LISTED_PROCESSES).filter_map(|member| {
            let stat = process::stat(member.pid).ok()?;
            let state = match stat.state {
                'R' => "is running",
                'D' => "waits for a disk",
                'T' | 't' => "is stopped",
                _ => "is asleep",
            };
            Some(format!("{} (pid {}) {state}", quote(&stat.comm), member.pid))
        });
        [reads.to_owned()]
            .into_iter()
            .chain(processes)
            .map(|text| (Source::Process, text))
            .collect()
    }
}

fn screen_signs(sight: &Sight, has_profile: bool) -> Vec<(Source, String)> {
    let dialog = match &sight.dialog {
        Some(dialog) => format!("a question shows, with {} choices", dialog.choices.len()),
        None => "no question shows".to_owned(),
    };
    let input = match sight.input {
        Some(InputBox::Empty) => "the input box is empty",
        Some(InputBox::Draft(_)) => "the input box holds a draft",
        None => "no input box shows",
    };
    let spinner = if sight.is_working { "a spinner shows" } else { "no spinner shows" };
    let of_agent = [input, spinner].map(str::to_owned).into_iter().filter(|_| has_profile);
    let error = sight.error.as_ref().map(|error| format!("an error shows: {error}"));
    [dialog].into_iter().chain(of_agent).chain(error).map(|text| (Source::Screen, text)).collect()
}
