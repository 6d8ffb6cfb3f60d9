//! Decides when to look at the screen, and which agent's rules to read it by.
//!
//! A look follows output, so a terminal at rest costs nothing, and a flood a few looks a second.

use std::time::{Duration, Instant};

use berth_screen::Screen;
use berth_shared::process;
use berth_shared::profile::Appearance;

use crate::terminal::foreground::Foreground;
use crate::terminal::sight::{Control, Reads, Rules, Sight};
use crate::tree::Member;

/// A frame has been drawn when no output has come for this long.
const DRAWN: Duration = Duration::from_millis(60);
/// How often output that never stops is looked at.
const LONGEST_WAIT: Duration = Duration::from_millis(250);
/// A program may change its terminal's modes just after it has printed, which wakes no one.
const SECOND_LOOK: Duration = Duration::from_millis(200);
/// How often the processes of a program that reads keys are searched for an agent.
const SEARCH_INTERVAL: Duration = Duration::from_secs(1);

/// Tells one reader of keys from the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeyReader {
    group: Option<i32>,
    /// It has asked for bracketed pastes, as a shell does at its prompt and not in a `read`.
    edits_line: bool,
}

/// Holds the latest [`Sight`] of one terminal, and the agent that it was read for.
pub struct Observer {
    appearances: Vec<Appearance>,
    /// Indexes into `appearances`: of the terminal's own command, of the process that was found,
    /// and of the title, with the foreground group that set it.
    launched: Option<usize>,
    found: Option<(usize, Member)>,
    titled: Option<(usize, i32)>,
    title: String,
    searched_at: Option<Instant>,
    agent: Option<(usize, Box<Rules>)>,
    sight: Sight,
    key_reader: Option<KeyReader>,
    /// The first and the last moment of the output that has not been looked at.
    unseen: Option<(Instant, Instant)>,
    again_at: Option<Instant>,
}

impl Observer {
    /// `profile` is that of the terminal's own command.
    pub fn new(appearances: Vec<Appearance>, profile: Option<&str>) -> Self {
        let launched = appearances.iter().position(|it| Some(it.name.as_str()) == profile);
        let agent = launched.map(|at| (at, Box::new(Rules::new(&appearances[at].screen))));
        Self {
            appearances,
            launched,
            found: None,
            titled: None,
            title: String::new(),
            searched_at: None,
            agent,
            sight: Sight::default(),
            key_reader: None,
            unseen: None,
            again_at: None,
        }
    }

    /// The name of the profile of the agent in the foreground.
    pub fn profile(&self) -> Option<&str> {
        self.agent.as_ref().map(|(index, _)| self.appearances[*index].name.as_str())
    }

    pub fn rules(&self) -> Option<&Rules> {
        self.agent.as_ref().map(|(_, rules)| &**rules)
    }

    /// What the latest look found.
    pub fn sight(&self) -> &Sight {
        &self.sight
    }

    /// Who was reading keys at the latest look, if anyone was.
    pub fn key_reader(&self) -> Option<KeyReader> {
        self.key_reader
    }

    /// Whether the screen is as the latest look found it.
    pub fn is_current(&self) -> bool {
        self.unseen.is_none()
    }

    pub fn handle_output(&mut self, now: Instant) {
        self.unseen = Some((self.unseen.map_or(now, |(first, _)| first), now));
    }

    /// Asks for a look soon, though nothing more may be printed.
    pub fn look_again(&mut self, now: Instant) {
        self.again_at = Some(now + SECOND_LOOK);
    }

    /// When the next look should be.
    pub fn due(&self) -> Option<Instant> {
        self.unseen.map(|(first, last)| (last + DRAWN).min(first + LONGEST_WAIT)).or(self.again_at)
    }

    /// Reads the screen anew.
    pub fn look(&mut self, screen: &Screen, foreground: Foreground<'_>, now: Instant) {
        self.again_at = self.unseen.take().map(|_| now + SECOND_LOOK);
        let reads = foreground.reads();
        let index = self.launched.or_else(|| self.identify(screen.title(), foreground, reads, now));
        if index != self.agent.as_ref().map(|(index, _)| *index) {
            self.agent = index.map(|at| (at, Box::new(Rules::new(&self.appearances[at].screen))));
        }
        let sight = Sight::of(screen, reads, self.rules());
        // An agent that only animates its dialog or its spinner needs no second look at each frame.
        if self.launched.is_some() && reads == Reads::Keys && sight == self.sight {
            self.again_at = None;
        }
        self.sight = sight;
        // A shell's own prompt, or the line being typed at it, may end in a question mark.
        self.sight.dialog.take_if(|it| {
            it.control == Control::Typed(Vec::new())
                && reads == Reads::Keys
                && foreground.is_shell()
        });
        let edits_line = screen.input_modes().bracketed_paste;
        self.key_reader =
            (reads == Reads::Keys).then(|| KeyReader { group: foreground.group(), edits_line });
    }

    /// The agent that a shell or a script has started: by its process's name, else by its title.
    /// A command line would tell more, but reading one can block.
    fn identify(
        &mut self,
        title: &str,
        foreground: Foreground<'_>,
        reads: Reads,
        now: Instant,
    ) -> Option<usize> {
        let group = foreground.group()?;
        if title != self.title {
            title.clone_into(&mut self.title);
            let is_its =
                |it: &Appearance| it.screen.titles.iter().any(|its| title.starts_with(its));
            self.titled = self.appearances.iter().position(is_its).map(|index| (index, group));
        }
        self.found.take_if(|(_, known)| {
            Member::of(known.pid)
                .is_none_or(|it| it.start_time != known.start_time || it.group != group)
        });
        let titled = self.titled.filter(|(_, setter)| *setter == group).map(|(index, _)| index);
        let is_unknown = self.found.is_none() && titled.is_none();
        if is_unknown && reads == Reads::Keys && !foreground.is_shell() {
            match self.searched_at.map(|at| at + SEARCH_INTERVAL).filter(|next| now < *next) {
                Some(next) => self.again_at = Some(self.again_at.map_or(next, |at| at.min(next))),
                None => self.search(foreground, now),
            }
        }
        self.found.map(|(index, _)| index).or(titled)
    }

    fn search(&mut self, foreground: Foreground<'_>, now: Instant) {
        self.searched_at = Some(now);
        self.found = foreground.members().into_iter().find_map(|member| {
            let name = process::stat(member.pid).ok()?.comm;
            Some((self.appearances.iter().position(|it| it.programs.contains(&name))?, member))
        });
    }
}
