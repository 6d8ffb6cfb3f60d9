//! The frames by which a client judges the echo that it has predicted.

use berth_client::Stream;
use berth_shared::frame::{Body, View};
use berth_shared::ids::ClientId;
use berth_shared::methods::{TerminalAttach, TerminalResize};

use crate::support::*;

/// Reads up to the `EchoAck` that `is_last` accepts, and returns the output before it.
async fn output_before(stream: &mut Stream, is_last: impl Fn(u64, bool) -> bool) -> String {
    let mut output = String::new();
    loop {
        match patiently("an EchoAck", stream.next()).await.unwrap() {
            Body::EchoAck { seq, password_prompt } if is_last(seq, password_prompt) => {
                return output;
            }
            Body::Output { data, .. } => output += &String::from_utf8_lossy(&data),
            _ => {}
        }
    }
}

#[tokio::test]
async fn an_echo_ack_follows_the_echo_and_comes_ahead_of_a_password_prompt() {
    let (server, client) = start().await;
    let id = sh(&client, "read name; stty -echo; printf Password; read secret").await.id;
    let client_id = Some(ClientId::generate());
    let attach = TerminalAttach { client_id, ..TerminalAttach::new(id.clone()) };
    let mut stream = client.attach(attach).await.unwrap();
    let view =
        |claim, predicts| Body::View(View { cols: 70, rows: 20, claim, theme: None, predicts });
    stream.send(view(true, false)).await.unwrap();
    eventually("the viewer's size", async || show(&client, &id).await.cols == 70).await;

    // Opting in does not take the size back.
    client.call(TerminalResize { id: id.clone(), cols: 50, rows: 10 }).await.unwrap();
    stream.send(view(false, true)).await.unwrap();
    output_before(&mut stream, |seq, password_prompt| seq == 0 && !password_prompt).await;
    assert_eq!(show(&client, &id).await.cols, 50);

    // This key takes the size, and its echo may come in a snapshot.
    stream.send(Body::Input { seq: 0, data: "a".into() }).await.unwrap();
    output_before(&mut stream, |seq, _| seq == 1).await;
    stream.send(Body::Input { seq: 1, data: "bc".into() }).await.unwrap();
    assert_eq!(output_before(&mut stream, |seq, _| seq == 3).await, "bc");

    stream.send(Body::Input { seq: 3, data: "\r".into() }).await.unwrap();
    let output = output_before(&mut stream, |_, password_prompt| password_prompt).await;
    assert!(!output.contains("Password"), "{output:?}");
    drop(stream);
    finish(server).await;
}
