//! Completion in real shells, with the scripts installed as the packages install them.

use super::pty::Window;
use super::*;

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
        ("berth --host far terminal show els\t\r", "title"),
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
