//! Login codes and invitations.

use berth_shared::ipc::record::Record;
use berth_shared::methods::{TokenInvite, TokenList};
use berth_shared::time::Timestamp;
use serde_json::json;

use super::*;
use crate::support::*;

async fn redeem(server: &Server, code: &str) -> Result<String, String> {
    let mut socket = server.websocket(None).await.unwrap();
    let login = berth_loadtest::websocket::call(&mut socket, "auth.login", json!({ "code": code }));
    let reply = login.await.unwrap();
    let token = reply["result"]["token"].as_str().map(str::to_owned);
    token.ok_or_else(|| reply["error"]["data"]["code"].as_str().unwrap().to_owned())
}

#[tokio::test]
async fn either_code_works_once_also_after_a_reboot_and_no_secret_is_stored() {
    let (mut server, owner) = start().await;
    let made = issue(&owner, false, None).await;
    let invited = owner.call(TokenInvite::default()).await.unwrap();
    server.kill(Signal::TERM).await.unwrap();
    let stored = std::fs::read_dir(server.runtime_dir().mirror()).unwrap();
    let stored: String =
        stored.map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap()).collect();
    assert!(stored.contains("sealedSecret"));
    for secret in [&made.token[6..], code_in(&made.login_url), &made.short_code.replace('-', "")] {
        assert!(!stored.contains(secret));
    }
    std::fs::remove_dir_all(&server.runtime_dir().0).unwrap();
    server.start().await.unwrap();
    loaded(&server).await;

    let typed = made.short_code.to_lowercase().replace('0', "o").replace('1', "l");
    assert_eq!(redeem(&server, &typed).await.unwrap(), made.token);
    let token = redeem(&server, code_in(&invited.login_url)).await.unwrap();
    restart(&mut server, Signal::KILL).await;
    for spent in [code_in(&made.login_url), code_in(&invited.login_url), &invited.short_code] {
        assert_eq!(redeem(&server, spent).await.unwrap_err(), "unauthorized");
    }
    let listed = server.remote(&token).await.unwrap().call(TokenList {}).await.unwrap().tokens;
    assert!(listed[1].connected && listed[1].waiting_until.is_none(), "{listed:?}");
    finish(server).await;
}

#[tokio::test]
async fn five_wrong_short_codes_void_the_short_ones_whatever_the_socket_or_the_gateway() {
    let (mut server, owner) = start().await;
    let [first, second] = [issue(&owner, false, None).await, issue(&owner, false, None).await];
    for _ in 0..4 {
        redeem(&server, "UUUU-UUUU").await.unwrap_err();
    }
    redeem(&server, &first.short_code).await.unwrap();
    restart(&mut server, Signal::TERM).await;
    redeem(&server, "UUUU-UUUU").await.unwrap_err();
    assert_eq!(redeem(&server, &second.short_code).await.unwrap_err(), "unauthorized");
    redeem(&server, code_in(&second.login_url)).await.unwrap();
    finish(server).await;
}

#[tokio::test]
async fn an_unused_invitation_goes_with_its_codes() {
    let (mut server, owner) = start().await;
    let invited = owner.call(TokenInvite::default()).await.unwrap();
    let minutes =
        invited.access.waiting_until.unwrap().since(invited.access.created_at).as_secs() / 60;
    assert_eq!(minutes, 10);
    server.kill(Signal::TERM).await.unwrap();
    // Stands for ten minutes that pass.
    let files =
        std::fs::read_dir(server.runtime_dir().mirror()).unwrap().map(|it| it.unwrap().path());
    for path in files {
        if let Ok(Record::Token(mut token)) = serde_json::from_slice(&std::fs::read(&path).unwrap())
        {
            token.access.waiting_until = Some(Timestamp::now());
            std::fs::write(path, serde_json::to_vec(&Record::Token(token)).unwrap()).unwrap();
        }
    }
    server.start().await.unwrap();
    assert_eq!(loaded(&server).await.call(TokenList {}).await.unwrap().tokens, []);
    assert_eq!(redeem(&server, &invited.short_code).await.unwrap_err(), "unauthorized");
    finish(server).await;
}
