//! Several hosts in one client, through the server that relays to them.

use futures_util::future::join_all;

use super::*;
use crate::hosts::join;

/// A terminal that asks for one of two words, and then copies its input.
async fn asker(client: &Client, title: &str, words: &str) -> TerminalId {
    let script = format!("select it in {words}; do echo picked $it; break; done; cat");
    let create = TerminalCreate { title: Some(title.into()), ..running(&["bash", "-c", &script]) };
    let id = client.call(create).await.unwrap().id;
    until("its question", async || show(client, &id).await.status.question).await;
    id
}

/// Waits until the status line names this host, with whatever is said of it.
async fn is_on(window: &Window, host: &str) {
    let end = format!(" on {host}");
    window.until(&end, |window| window.rows().last().unwrap().ends_with(&end)).await;
}

#[tokio::test]
async fn one_list_has_who_asks_on_any_host_and_leads_there_and_back() {
    let ((here, near), (there, far)) = tokio::join!(start(), start());
    let remote = asker(&far, "drinks", "tea coffee").await;
    let local = asker(&near, "colours", "red green").await;
    let mine = named(&near, "mine").await;
    let window = open(&here, 100, 30, &[]).await;
    window.shows("Needs you: 1").await;
    join(&here, "box", &there).await;
    window.shows("▸ box (1)").await;
    window.shows("Needs you: 2").await;

    // Keys that follow the jump wait for the connection.
    command(&window, &format!("a{PREFIX}q2"));
    mirrors(&window, &far, &remote, "picked coffee").await;
    window.press("typed there\r");
    mirrors(&window, &far, &remote, "typed there").await;
    is_on(&window, "box").await;
    window.shows("Needs you: 1").await;
    command(&window, "lecho back-$((6 * 7))\r");
    mirrors(&window, &near, &mine, "back-42").await;

    command(&window, &format!("hbox\r{PREFIX}cecho new-$((6 * 7))\r"));
    let new = newest_of(&far, 2).await;
    mirrors(&window, &far, &new.id, "new-42").await;
    assert_eq!(new.cwd.as_str(), there.home().to_str().unwrap());
    click(&window, place_of(&window, "colours").await);
    mirrors(&window, &near, &local, "1) red").await;
    assert_eq!(list(&near).await.len(), 2);
    detach(window).await;
    tokio::join!(finish(here), finish(there));
}

#[tokio::test]
async fn a_host_that_stops_answering_keeps_its_terminals_and_its_keys_and_delays_no_other() {
    let ((here, near), (mut there, far)) = tokio::join!(start(), start());
    let mine = named(&near, "mine").await;
    let kept = named(&far, "kept").await;
    let doomed = named(&far, "doomed").await;
    join(&here, "box", &there).await;
    let window = open(&here, 100, 30, &[]).await;
    window.shows("▸ box (2)").await;
    command(&window, "hbox\r");
    mirrors(&window, &far, &doomed, "doomed>").await;
    window.shows("○ kept").await;

    there.signal(Signal::STOP).unwrap();
    command(&window, &format!("xy{PREFIX}1echo late-$((6 * 7))\r"));
    is_on(&window, "box slow").await;
    command(&window, &format!("c{PREFIX}x"));
    window.shows("No answer from box").await;
    // These are for a terminal that never opens, and the keys that lead away do not wait for it.
    command(&window, &format!("cecho lost\r{PREFIX}h\recho home-$((6 * 7))\r"));
    mirrors(&window, &near, &mine, "home-42").await;

    there.kill(Signal::KILL).await.unwrap();
    window.shows("▸ box gone").await;
    command(&window, "l");
    window.shows("box is gone; its terminals may still run").await;
    window.shows("? doomed").await;
    command(&window, "xy");
    window.shows("Not connected to box").await;
    assert!(!window.rows().concat().contains("Ended"));

    there.start().await.unwrap();
    let far = loaded(&there).await;
    join(&here, "box", &there).await;
    is_on(&window, "box").await;
    wait_for_text(&far, &kept, "late-42").await;
    let typed_there = read(&far, &kept).await.concat();
    assert!(typed_there.matches("late-42").count() == 1 && !typed_there.contains("lost"));
    let typed_here = read(&near, &mine).await.concat();
    assert!(!typed_here.contains("late") && !typed_here.contains("lost"), "{typed_here}");
    detach(window).await;
    tokio::join!(finish(here), finish(there));
}

#[tokio::test]
async fn an_answer_typed_for_a_host_that_is_gone_and_was_never_shown_is_dropped() {
    let ((here, near), (mut there, far)) = tokio::join!(start(), start());
    named(&near, "mine").await;
    let remote = asker(&far, "drinks", "tea coffee").await;
    join(&here, "box", &there).await;
    let window = open(&here, 100, 30, &[]).await;
    window.shows("Needs you: 1").await;
    there.kill(Signal::KILL).await.unwrap();
    window.shows("box gone").await;
    command(&window, "a1\r");
    is_on(&window, "box gone").await;

    there.start().await.unwrap();
    let far = loaded(&there).await;
    mirrors(&window, &far, &remote, "1) tea").await;
    command(&window, "q2");
    wait_for_text(&far, &remote, "picked coffee").await;
    detach(window).await;
    tokio::join!(finish(here), finish(there));
}

#[tokio::test]
async fn only_the_hosts_that_were_visited_last_stay_connected() {
    let ((here, near), pods) = tokio::join!(start(), join_all((0..6).map(|_| start())));
    named(&near, "mine").await;
    let names: Vec<_> = (0..pods.len()).map(|number| format!("pod{number}")).collect();
    join_all(names.iter().zip(&pods).map(|(name, (pod, _))| join(&here, name, pod))).await;
    let window = open(&here, 100, 30, &[]).await;
    for name in &names {
        window.shows(&format!("▸ {name} (0)")).await;
    }
    // Each host also has the relay's own socket, and this test's.
    let has_sockets = async |wanted: [usize; 6]| {
        let stats = join_all(pods.iter().map(|(_, client)| client.call(ServerStats {}))).await;
        stats.into_iter().map(|stats| stats.unwrap().connections).eq(wanted.map(|own| own + 2))
    };
    eventually("no socket of the client's", async || has_sockets([0; 6]).await).await;
    for name in &names {
        command(&window, &format!("h{name}\r"));
        is_on(&window, name).await;
        window.shows("No terminal here").await;
    }
    eventually("the first host to be let go", async || has_sockets([0, 1, 1, 1, 1, 1]).await).await;
    detach(window).await;
    tokio::join!(finish(here), join_all(pods.into_iter().map(|(pod, _)| finish(pod))));
}
