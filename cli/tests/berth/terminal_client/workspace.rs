//! Getting around, and making, answering and closing things.

use super::*;
use crate::worktrees::Project;

#[tokio::test]
async fn it_opens_at_the_latest_terminal_and_goes_to_others_by_name_number_and_click() {
    let (server, client) = start().await;
    let first = named(&client, "api").await;
    let title = "api\x1b[31m server".to_owned();
    client.call(TerminalRename { id: first.clone(), title }).await.unwrap();
    let second = named(&client, "build").await;
    let third = named(&client, "logs").await;
    let ended = sh(&client, "exit 3").await.id;
    wait_for_exit(&client, &ended).await;
    let window = open(&server, 120, 24, &[]).await;
    mirrors(&window, &client, &third, "logs>").await;
    window.shows(r"api\u{1b}[31m server").await;

    command(&window, "wbuil\recho picked\r");
    mirrors(&window, &client, &second, "echo picked").await;
    command(&window, "1echo numbered\r");
    mirrors(&window, &client, &first, "echo numbered").await;
    command(&window, "lecho back\r");
    mirrors(&window, &client, &second, "echo back").await;
    command(&window, &format!("n{PREFIX}n"));
    window.shows("Ended (exited 3)").await;
    command(&window, "r");
    eventually("the restart", async || show(&client, &ended).await.incarnation == 2).await;
    click(&window, place_of(&window, "build").await);
    // What is typed just before a switch and a detach still arrives, and where it was typed.
    window.press(format!("echo one-$((6 * 7))\r{PREFIX}necho two-$((6 * 7))\r{PREFIX}p"));
    detach(window).await;
    wait_for_text(&client, &second, "one-42").await;
    wait_for_text(&client, &third, "two-42").await;

    let window = open(&server, 120, 24, &[]).await;
    mirrors(&window, &client, &second, "one-42").await;
    close(&client, &second).await;
    mirrors(&window, &client, &first, "numbered").await;
    hides(&window, "build").await;
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn whoever_asks_is_listed_reached_by_a_key_and_answered_only_by_a_choice() {
    let (server, client) = start().await;
    let mut asking = Vec::new();
    for name in ["red green", "tea coffee"] {
        let script = format!("select it in {name}; do echo picked $it; break; done; sleep 99");
        let id = create(&client, &["bash", "-c", &script]).await.id;
        until("its question", async || show(&client, &id).await.status.question).await;
        asking.push(id);
    }
    named(&client, "mine").await;
    let window = open(&server, 100, 24, &[]).await;
    window.shows("Needs you: 2").await;
    command(&window, "a");
    mirrors(&window, &client, &asking[0], "1) red").await;
    command(&window, "a");
    mirrors(&window, &client, &asking[1], "1) tea").await;
    command(&window, &format!("q{PREFIX}1{PREFIX}2{PREFIX}q\r\r7"));
    window.shows("2  coffee").await;
    window.press("2");
    mirrors(&window, &client, &asking[1], "picked coffee").await;
    window.shows("Needs you: 1").await;

    // Someone else answers while the dialog is open.
    command(&window, &format!("a{PREFIX}q"));
    window.shows("2  green").await;
    send(&client, &asking[0], "1\r").await;
    hides(&window, "Needs you").await;
    window.press("2");
    window.shows("question").await;
    assert!(read(&client, &asking[0]).await.concat().ends_with("picked red"));
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn a_worktree_is_made_from_a_form_that_keeps_its_text_after_a_failure() {
    let project = Project::with(builder()).await;
    let Project { server, client, .. } = &project;
    named(client, "mine").await;
    let window = open(server, 100, 30, &[]).await;
    window.shows("app").await;
    command(&window, "Wfix..cart\r");
    window.shows("branch").await;
    hides(&window, "Working").await;
    window.until("the failure", |window| window.drawing().contains("\x1b[0;31m")).await;
    window.press("\x1b[D\x1b[D\x1b[D\x1b[D\x7f\x7f-\r");
    window.shows("app / fix-cart").await;
    window.press("git branch --show-current; echo $((6 * 7))\r");
    let terminal = newest_of(client, 2).await;
    mirrors(&window, client, &terminal.id, "fix-cart").await;
    wait_for_text(client, &terminal.id, "(?m)^fix-cart\n42").await;

    command(&window, "c");
    assert_eq!(newest_of(client, 3).await.worktree, terminal.worktree);
    command(&window, ",\x15tests\r");
    eventually("the title", async || newest_of(client, 3).await.title == "tests").await;
    hides(&window, "Rename").await;
    command(&window, "x\rn");
    command(&window, "x");
    window.shows("Close tests?").await;
    assert_eq!(list(client).await.len(), 3);
    window.press("y");
    newest_of(client, 2).await;
    mirrors(&window, client, &terminal.id, "42").await;
    detach(window).await;
    project.finish().await;
}

#[tokio::test]
async fn keys_for_a_terminal_that_cannot_start_do_not_reach_the_old_one() {
    let (server, client) =
        start_with(builder().env("BERTH_TERMINAL_SHELL", "/no/such/shell")).await;
    recorder(&server, &client, "").await;
    let window = open(&server, 120, 24, &[]).await;
    window.shows("recording").await;
    command(&window, "crm -r build\r");
    window.shows("/no/such/shell").await;
    window.press("\x1b[200~rm -r src\x1b[201~\r");
    command(&window, "1mine");
    assert_recorded(&server, b"mine").await;

    // The client itself refuses this one.
    window.resize(8, 24);
    eventually("the new size", async || list(&client).await[0].cols == 8).await;
    command(&window, "%rm -r docs\r");
    window.shows("The").await;
    let typed = server.root().join("typed");
    eventually("keys to be taken after a pause", async || {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        window.press("!");
        std::fs::read(&typed).unwrap().len() > 4
    })
    .await;
    assert_eq!(std::fs::read_to_string(typed).unwrap().trim_end_matches('!'), "mine");
    window.resize(80, 24);
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn the_help_lists_the_keys_after_the_chosen_prefix_and_runs_them() {
    let (server, client) = start().await;
    recorder(&server, &client, "").await;
    let folder = server.config_home().join("berth");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("config.toml"), "[client]\nprefix = \"ctrl-a\"\n").unwrap();
    for (flags, prefix, name) in
        [(&[][..], "\x01", "ctrl-a"), (&["--prefix", "C-Space"], "\0", "ctrl-space")]
    {
        let mut window = open(&server, 80, 24, flags).await;
        window.shows(&format!("{name} ? help")).await;
        window.press(format!("\x02d{prefix}?"));
        window.shows("Go to the next one that needs you").await;
        window.press("detach\r");
        assert!(window.exited().await.success());
    }
    assert_recorded(&server, b"\x02d\x02d").await;

    std::fs::write(folder.join("config.toml"), "[client]\nprefix = \"ctrl-m\"\n").unwrap();
    let mut window = Window::open(200, 24);
    window.run(&server, &[]);
    assert_eq!(window.exited().await.code(), Some(1));
    assert!(window.rows()[0].contains("config.toml:2"), "{:?}", window.rows());
    std::fs::remove_dir_all(folder).unwrap();
    finish(server).await;
}

#[tokio::test]
async fn when_a_shell_exits_the_keys_go_to_its_neighbour_and_never_to_what_has_gone() {
    let (server, client) = start().await;
    let first = named(&client, "first").await;
    let window = open(&server, 100, 24, &[]).await;
    for (count, key) in [(2, "%"), (3, "c")] {
        command(&window, &format!("{key}exit\r"));
        wait_for_exit(&client, &newest_of(&client, count).await.id).await;
        hides(&window, "shell").await;
        window.press(format!("echo next-$(({count} * 7))\r"));
        mirrors(&window, &client, &first, &format!("next-{}", count * 7)).await;
        command(&window, &format!("lecho back-$(({count} * 7))\r"));
        mirrors(&window, &client, &first, &format!("back-{}", count * 7)).await;
    }

    command(&window, "cexit 1\r");
    window.shows("Ended (exited 1)").await;
    command(&window, "xy");
    hides(&window, "shell").await;
    window.press("echo last-$((6 * 7))\r");
    mirrors(&window, &client, &first, "last-42").await;
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn repositories_of_one_name_are_told_apart_by_a_folder() {
    let project = Project::start().await;
    for owner in ["ours", "theirs"] {
        let path = format!("{}s/{owner}/src/api", project.repo.path);
        let mut git = std::process::Command::new("git");
        assert!(git.args(["init", "-q", &path]).status().unwrap().success());
        cli(&project.server, &["repo", "add", &path]).await;
    }
    let window = open(&project.server, 120, 24, &[]).await;
    window.shows("api (ours)").await;
    window.shows("api (theirs)").await;
    detach(window).await;
    project.finish().await;
}
