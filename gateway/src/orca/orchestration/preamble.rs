//! The message that gives a worker its task, and tells it how to report.

use super::model::Task;

/// The commands name the dispatch as their sender, so the text is known before its terminal is.
pub fn preamble(dispatch: &str, Task { id: task, spec, .. }: &Task) -> String {
    let from = format!("--from dispatch:{dispatch}");
    let ids = format!("--task-id {task} --dispatch-id {dispatch}");
    format!(
        r#"A coordinator has given you the task below. No person is watching this terminal, so put any question to the coordinator, and never into a dialog of your own. Reach it with these shell commands (on some hosts `orca` is called `orca-ide`).

Report once, when you have finished or given up. Use `--outcome failed` if the task is not done:
orca orchestration send {from} --type worker_done {ids} --outcome succeeded --subject "ONE LINE" --body "WHAT YOU DID, WHAT YOU FOUND, WHAT IS LEFT"

Ask, and wait for the answer. If the wait is cut short, run it again with `--resume ID` in place of the question:
orca orchestration ask {from} --question "YOUR QUESTION"

Say that you are blocked:
orca orchestration send {from} --type escalation {ids} --subject "WHY"

Read your mail:
orca orchestration check --terminal dispatch:{dispatch}

After your report, end your turn and stay at your prompt. What a user tells you later is no part of this task.

=== TASK ===
{spec}"#
    )
}
