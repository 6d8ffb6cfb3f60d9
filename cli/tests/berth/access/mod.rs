//! Who may reach the server, and what each token may do there.

mod account;
mod codes;
mod descriptors;
mod doors;
mod private;
mod quotas;
mod roles;
mod tokens;

use berth_client::Client;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{NewToken, TokenCreate};

async fn issue(owner: &Client, read_only: bool, terminal: Option<&TerminalId>) -> NewToken {
    let (read_only, terminal) = (Some(read_only), terminal.cloned());
    owner.call(TokenCreate { read_only, terminal, ..Default::default() }).await.unwrap()
}

fn code_in(login_url: &str) -> &str {
    login_url.split_once("#code=").expect("the code is in the fragment").1
}
