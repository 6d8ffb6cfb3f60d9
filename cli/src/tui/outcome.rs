//! What the app does when a request has been answered.

use berth_shared::Result;

use super::app::{App, Mode, RequestNumber, describe};
use super::commands;
use super::dialog::Dialog;
use super::request::Outcome;

/// Takes the answer to a request.
pub fn handle(app: &mut App, number: RequestNumber, outcome: Result<Outcome>) {
    let is_awaited = app.awaited.take_if(|awaited| *awaited == number).is_some();
    app.is_chrome_stale = true;
    let outcome = match (outcome, &mut app.mode) {
        (Ok(outcome), _) => outcome,
        (Err(error), Mode::Dialog(Dialog::Form(form))) if is_awaited => {
            return form.fail(describe(&error));
        }
        (Err(error), _) if is_awaited => return app.drop_keys(&describe(&error)),
        (Err(error), _) => return app.fail(&describe(&error)),
    };
    if is_awaited {
        app.mode = Mode::Typing;
    }
    match outcome {
        Outcome::Done(text) => text.iter().for_each(|text| app.say(text)),
        Outcome::Started(id, warnings) if is_awaited => {
            app.came_from = None;
            app.navigator.want(id);
            app.arrange();
            warnings.first().iter().for_each(|warning| app.say(&format!("Warning: {warning}")));
        }
        // The user has turned to something else, and keeps the focus.
        Outcome::Started(..) => app.say("The new terminal has started."),
        Outcome::Profiles(profiles) if is_awaited => commands::ask_for_task(app, profiles),
        Outcome::Profiles(_) => {}
    }
}
