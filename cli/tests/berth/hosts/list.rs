//! The list of hosts, as their file and their answers change.

use super::*;

#[tokio::test]
async fn a_running_server_follows_its_file_of_hosts() {
    let ((relay, near), (host, far)) = tokio::join!(start(), start());
    let empty = hosts(&near).await;
    assert_eq!(empty.names, [""; 0]);
    let waiting = near.call(HostList { after: Some(empty.version) });
    assert_eq!(tokio::join!(waiting, join(&relay, "box", &host)).0.unwrap().names, ["box"]);

    let id = asking(&far).await;
    let shown = until_host(&near, "box", |host| !host.asking.is_empty()).await;
    assert_eq!((&shown.asking[0].id, shown.terminals, shown.other_release), (&id, Some(1), None));
    assert_eq!(cli(&relay, &["host", "list"]).await["hosts"][0]["state"], "ok");

    // A mistake in the file is reported, and takes no host away.
    let file = relay.config_home().join("berth/hosts.toml");
    let good = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, format!("{good}oops")).unwrap();
    let problem = until("the mistake to be found", async || hosts(&near).await.problem).await;
    assert!(problem.contains("hosts.toml:4: "), "{problem}");
    let client = through(&relay, "box").await.unwrap();
    std::fs::write(&file, good).unwrap();

    cli(&relay, &["host", "rm", "box"]).await;
    patiently("the socket to a removed host to end", client.ended()).await;
    assert_eq!((hosts(&near).await.names, hosts(&near).await.problem), (vec![], None));
    assert_eq!(list(&far).await.len(), 1);
    tokio::join!(finish(relay), finish(host));
}

#[tokio::test]
async fn a_host_that_revokes_the_relays_token_is_refused_until_it_is_given_another() {
    let ((relay, near), (host, far)) = tokio::join!(start(), start());
    let add = async || {
        let made = far.call(TokenCreate::default()).await.unwrap();
        let url = host.ready().url.clone();
        near.call(HostAdd { name: "box".into(), url, token: made.token }).await.unwrap();
        until_state(&near, "box", HostState::Ok).await;
        made.access.id
    };
    far.call(TokenRevoke { id: add().await }).await.unwrap();
    until_state(&near, "box", HostState::Refused).await;
    // Not `unauthorized`, at which a client would forget its own token.
    assert_eq!(through(&relay, "box").await.err().unwrap().code, Code::Unreachable);
    add().await;
    tokio::join!(finish(relay), finish(host));
}

#[tokio::test]
async fn bad_settings_for_discovery_are_refused_by_name() {
    let server = builder().prepare().unwrap();
    let (short, good) = (server.root().join("short"), server.root().join("good"));
    std::fs::write(&short, "s3cret\n").unwrap();
    std::fs::write(&good, "x".repeat(32)).unwrap();
    let pods = "http://berth-*.berth:6770";
    for (discover, file, words) in [
        (pods, None, "needs hosts.tokenFile"),
        (pods, Some(&short), "32 or more"),
        ("http://berth:6770", Some(&good), "is not like"),
        ("http://a.berth-*.berth", Some(&good), "is not like"),
    ] {
        let mut command = server.serve_command();
        command
            .env("BERTH_HOSTS_DISCOVER", discover)
            .envs(file.map(|it| ("BERTH_HOSTS_TOKEN_FILE", it)));
        let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(printed.contains(words) && !printed.contains("s3cret"), "{printed}");
    }
}
