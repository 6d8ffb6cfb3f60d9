//! Runs the commands of `docs/agents.md`, with a stand-in that runs the hooks given there.

use super::*;
use crate::worktrees::init;

const MANUAL: &str = include_str!("../../../../docs/agents.md");

fn blocks(text: &str, language: &str) -> Vec<String> {
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(&format!("{language}\n")))
        .map(Into::into)
        .collect()
}

/// The words of a line, without the ids and ages that differ from run to run.
fn gist(line: &str) -> Vec<&str> {
    let varies = |word: &&str| word.starts_with("t_") || word.starts_with(|c: char| c.is_numeric());
    line.split_whitespace().filter(|word| !varies(word)).collect()
}

async fn live_the_day(hooks: &str) {
    let day = MANUAL.split("\n## ").find(|section| section.starts_with("A day")).unwrap();
    let mut server = with_berth().prepare().unwrap();
    let stand_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/berth/agents/stand_in.py");
    std::fs::write(server.root().join("hooks.json"), hooks).unwrap();
    let wrapper = format!(
        "#!/bin/sh\nHOOKS={:?} exec python3 {stand_in:?}",
        server.root().join("hooks.json")
    );
    run(
        server.root(),
        &format!("mkdir bin; cat > bin/claude <<'END'\n{wrapper}\nEND\nchmod +x bin/claude"),
    );
    server.set_env("PATH", format!("{}/bin:{}", server.root().display(), path_with_berth()));
    let app = init(&server.home().join("app"));
    let client = start_gateway(&mut server).await;

    let mut shell = tokio::process::Command::from(with_env_of(&server, "sh"));
    shell.args(["-eu", "-c", &blocks(day, "sh").concat()]).kill_on_drop(true);
    let output = patiently("the day", shell.output()).await.unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    let mut lines = printed.lines().map(gist);
    for line in blocks(day, "text").concat().lines() {
        assert!(lines.any(|one| one == gist(line)), "{line:?} is not in\n{printed}");
    }
    assert_eq!(run(&app, "cat a; git branch; git worktree list | wc -l"), "fixed\n* main\n1");
    assert_eq!((names(&client).await, list(&client).await), (vec![], vec![]));
    finish(server).await;
}

#[tokio::test]
async fn the_day_of_the_manual_goes_as_written_with_the_hooks_of_either_agent() {
    let [claude, codex] = blocks(MANUAL, "json").try_into().unwrap();
    tokio::join!(live_the_day(&claude), live_the_day(&codex));
}
