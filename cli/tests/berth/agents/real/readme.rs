//! The README's lines about agents, on a first day with Claude Code.

use super::kinds::CLAUDE;
use super::lab::Lab;
use crate::support::*;
use crate::worktrees::init;

const README: &str = include_str!("../../../../../README.md");

#[tokio::test]
#[ignore = "agent-tests/run runs it"]
async fn the_example_works_as_written() {
    let lab = Lab::start(&CLAUDE).await;
    init(&lab.server.home().join("src/shop"));
    let run = async |beginning: &str, question: &str| {
        let line = README.lines().find(|line| line.starts_with(beginning)).unwrap();
        let line =
            line.replace("--question ID --choice N", &format!("--question {question} --choice 2"));
        let mut shell = tokio::process::Command::from(with_env_of(&lab.server, "sh"));
        let output = shell.args(["-c", &line.replacen("berth", binary(), 1)]).output();
        let output = patiently(beginning, output).await.unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    run("berth repo add", "").await;
    run("berth agent start", "").await;
    for choice in ["2. Yes, I trust this repository", "2. No, keep manual mode"] {
        let asked = run("berth agent wait", "").await;
        assert!(asked.contains(choice), "{asked}");
        run(
            "berth agent answer",
            asked.split("--question ").nth(1).unwrap().split(' ').next().unwrap(),
        )
        .await;
    }
    assert!(run("berth agent wait", "").await.starts_with("tests: idle"));
    assert_eq!(run("berth agent result", "").await, "Done.\n");
    run("berth agent tell", "").await;
    assert!(run("berth agent wait", "").await.starts_with("tests: idle"));
    assert!(run("berth agent release", "").await.contains("its worktree is gone"));
    finish(lab.server).await;
}
