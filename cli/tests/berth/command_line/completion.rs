//! Completion in real shells, with the scripts installed as the packages install them.

use super::pty::Window;
use super::*;
use crate::worktrees::run;

async fn completes_in(shell: &str, words: &[&str], set_up: &str) {
    let (far, _) = start().await;
    let (server, client) = start().await;
    add_host(&server, "far", &far.ready().url, &far.token().await.unwrap()).await;
    cli(&far, &["terminal", "create", "--title", "elsewhere", "--", "cat"]).await;
    for title in ["dev server", "odd $(touch ran) 'name'", "twin", "twin"] {
        let script = ["sh", "-c", "echo \"in $0\"; cat", title];
        cli(&server, &[&["terminal", "create", "--title", title, "--"][..], &script].concat())
            .await;
    }
    std::fs::write(server.root().join("_berth"), plain(&server, &["completions", shell]).await)
        .unwrap();
    let mut window = Window::open(200, 50);
    window.run_program(&server, words);
    let folder = std::path::Path::new(binary()).parent().unwrap().display();
    window.press(format!("PATH={folder}:$PATH; {set_up}; echo set-$((6 * 7))\r"));
    window.shows("set-42").await;

    for (typed, shown) in [
        ("berth terminal read de\t\r", "in dev server"),
        ("berth terminal read od\t\r", "in odd $(touch ran) 'name'"),
        ("berth --host f\tterminal show els\t\r", "title"),
        ("berth service install --no-l\t", "--no-linger"),
    ] {
        window.press(typed);
        window.shows(shown).await;
    }
    // A title that two terminals have is no name, so their ids are offered.
    window.press("\x15berth agent tell t\t\t\t");
    let last = list(&client).await.pop().unwrap().id;
    window.shows(last.as_str()).await;
    assert!(!window.rows().concat().contains("tell twin"));
    assert!(!server.root().join("ran").exists());
    finish(server).await;
    finish(far).await;
}

#[tokio::test]
async fn bash_completes_commands_flags_and_names() {
    completes_in("bash", &["bash", "--norc"], ". ./_berth").await;
}

#[tokio::test]
async fn zsh_completes_commands_flags_and_names() {
    completes_in("zsh", &["zsh", "-f"], "fpath=($PWD $fpath); autoload compinit; compinit -u")
        .await;
}

/// Types each line into a shell in which `berth` completes as usual, but only prints its arguments.
async fn inserts_whole_words_in(shell: &str, words: &[&str], set_up: &str) {
    let (server, _client) = start().await;
    for title in ["my dev", "plain", "web:3000", "odd $(touch ran) 'name'"] {
        cli(&server, &["terminal", "create", "--title", title, "--", "cat"]).await;
    }
    let tabs = cli(&server, &["tab", "list"]).await;
    cli(&server, &["tab", "rename", tabs["tabs"][0]["id"].as_str().unwrap(), "the tab"]).await;
    run(server.root(), "touch 'rep$(touch ran).txt' 'two words'; mkdir stub only; touch only/one");
    run(server.home(), "touch run.sh; mkdir outside");
    let stub = format!(
        "#!/bin/sh\nenv | grep -q ^BERTH_COMPLETE && exec {} \"$@\"\nprintf '<%s>' \"$@\"; echo\n",
        binary()
    );
    std::fs::write(server.root().join("stub/berth"), stub).unwrap();
    run(server.root(), "chmod +x stub/berth");
    std::fs::write(server.root().join("_berth"), plain(&server, &["completions", shell]).await)
        .unwrap();
    let mut window = Window::open(200, 80);
    window.run_program(&server, words);
    window.press(format!("{set_up}; printf 'set-%s\\n' up\r"));
    window.shows("set-up").await;

    let home = server.home().display().to_string();
    let file_at_home = format!("<cp><{home}/run.sh><:>");
    let folder_at_home = format!("<add><{home}/outside");
    for (typed, shown) in [
        ("berth cp rep\t :", "<cp><rep$(touch ran).txt><:>"),
        ("berth cp tw\t :", "<cp><two words><:>"),
        ("berth cp ~/ru\t :", &file_at_home),
        ("berth repo add ~/outs\t", &folder_at_home),
        ("berth --config tw\t", "<--config><two words>"),
        ("berth terminal read \"my\t", "<read><my dev>"),
        ("berth terminal show 'my d\t", "<show><my dev>"),
        ("berth attach my\\ d\t", "<attach><my dev>"),
        ("berth attach od\t", "<attach><odd $(touch ran) 'name'>"),
        ("berth attach web:3\t", "<attach><web:3000>"),
        ("berth terminal search x --terminal=pla\t", "<--terminal=plain>"),
        ("berth tab move th\t 0", "<move><the tab><0>"),
        ("berth --config=rep\t", "<--config=rep$(touch ran).txt>"),
        ("cd only; berth moved", "<moved>"),
        ("berth cp \t :", "<cp><one><:>"),
    ] {
        window.press(format!("{typed}\r"));
        window.shows(shown).await;
    }
    assert!(!server.root().join("ran").exists());
    finish(server).await;
}

#[tokio::test]
async fn bash_inserts_files_and_titles_as_whole_words() {
    inserts_whole_words_in("bash", &["bash", "--norc"], "PATH=$PWD/stub:$PATH; . ./_berth").await;
}

#[tokio::test]
async fn zsh_inserts_files_and_titles_as_whole_words() {
    let set_up = "PATH=$PWD/stub:$PATH; fpath=($PWD $fpath); autoload compinit; compinit -u";
    inserts_whole_words_in("zsh", &["zsh", "-f"], set_up).await;
}

#[tokio::test]
async fn fish_inserts_files_and_titles_as_whole_words() {
    let set_up = "set PATH $PWD/stub $PATH; source _berth";
    inserts_whole_words_in("fish", &["fish", "--no-config"], set_up).await;
}
