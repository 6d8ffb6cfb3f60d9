//! Starting agents and commands, and what clients show of them.

use berth_shared::methods::AgentReport;
use berth_shared::status::StatusState;

use super::*;

impl Setup {
    /// What the stand-in agents were started with, and the messages that they have taken.
    pub fn agent_log(&self) -> String {
        run(self.server.home(), "cat log 2>/dev/null || :")
    }

    /// The handle of a new agent in the main checkout, once it is idle.
    pub async fn idle_agent(&mut self) -> Value {
        let tab = self.in_main("session.tabs.createTerminal", json!({ "agent": "acme" })).await;
        let terminal = tab["tab"]["terminal"].clone();
        wait_for_text(&self.owner, &id(&terminal), "acme>").await;
        self.call("terminal.wait", json!({ "terminal": terminal, "for": "tui-idle" })).await;
        terminal
    }

    pub async fn report(&self, terminal: &Value, state: StatusState, message: &str) {
        let message = Some(message.to_owned());
        self.owner
            .call(AgentReport { id: id(terminal), state, message, ttl: None, session: None })
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn an_agent_starts_with_the_users_arguments_and_its_prompt_stays_text() {
    let mut setup = Setup::start().await;
    setup
        .call("settings.update", json!({ "agentDefaultArgs": { "acme": "--model 'very big'" } }))
        .await;
    let prompt = "it's $(touch ~/injected) `id` !! \"日本\"";
    let asked =
        json!({ "startupAgent": "acme", "startupPrompt": prompt, "clientMutationId": "once" });
    let (created, _) = setup.worktree("agent", asked.clone()).await;
    setup.worktree("agent", asked).await;
    eventually("the prompt", async || setup.agent_log().lines().count() > 1).await;
    assert_eq!(show(&setup.owner, &id(&created["agentTerminalHandle"])).await.messages.len(), 1);
    assert_eq!(setup.agent_log(), format!("run --no-update --model very big\n{prompt}"));
    let unknown = json!({ "repo": "app", "name": "other", "startupAgent": "rm" });
    assert_eq!(code(setup.remote.call("worktree.create", unknown).await), "invalid_argument");
    setup.finish().await;
}

#[tokio::test]
async fn a_long_startup_command_arrives_whole_in_a_shell_without_an_editor() {
    let mut setup = Setup::with(with_orca().env("BERTH_TERMINAL_SHELL", "dash")).await;
    for length in [900, 4096, 100_000] {
        let command =
            format!("printf %s '{}' | wc -c; echo in-$ORCA_TERMINAL_HANDLE", "x".repeat(length));
        let terminal = setup.terminal(&command).await;
        let split =
            setup.call("terminal.split", json!({ "terminal": terminal, "command": command })).await;
        for id in [id(&terminal), id(&split["split"]["handle"])] {
            wait_for_text(&setup.owner, &id, &format!("{length}\nin-{id}")).await;
        }
    }
    let too_long = json!({ "command": "x".repeat(200_000) });
    assert_eq!(code(setup.remote.call("terminal.create", too_long).await), "invalid_argument");
    setup.finish().await;
}

#[tokio::test]
async fn lists_show_what_agents_do_and_what_terminals_print() {
    let mut setup = Setup::start().await;
    let shell = setup.terminal("echo last-$((6 * 7)); sleep 600").await;
    wait_for_text(&setup.owner, &id(&shell), "last-42").await;
    let row = setup.call("worktree.ps", json!({})).await["worktrees"][0].take();
    assert!(row["status"] == "active" && row["preview"] == "last-42", "{row}");
    let agent = setup.idle_agent().await;
    assert_eq!(
        each(&setup.call("terminal.list", json!({})).await["terminals"], "preview"),
        ["last-42", "acme>"]
    );
    assert_eq!(
        setup.call("terminal.isRunningAgent", json!({ "terminal": shell })).await["isRunningAgent"],
        false
    );

    let tabs = setup.remote.ask("session.tabs.subscribe", json!({ "worktree": setup.main })).await;
    setup.remote.event(&tabs, |event| event["tabs"][1]["agentStatus"]["state"] == "done").await;
    setup.report(&agent, StatusState::NeedsInput, "May I?").await;
    let event = setup
        .remote
        .event(&tabs, |event| event["tabs"][1]["agentStatus"]["state"] == "waiting")
        .await;
    assert!(
        event["tabs"][0]["agentStatus"].is_null()
            && event["tabs"][1]["agentStatus"]["agentType"] == "acme"
    );
    let status = setup.call("terminal.agentStatus", json!({ "terminal": agent })).await;
    assert_eq!(status["agentStatus"]["status"], "permission");
    let row = setup.call("worktree.ps", json!({})).await["worktrees"][0].take();
    assert!(row["status"] == "permission" && row["preview"] == "May I?", "{row}");
    setup.finish().await;
}

#[tokio::test]
async fn a_client_learns_whether_a_close_would_end_a_program() {
    let mut setup = Setup::start().await;
    let (terminal, agent) = (setup.terminal("").await, setup.idle_agent().await);
    let inspect = async |terminal: &Value| {
        local(&setup.server, "terminal.inspectProcess", json!({ "terminal": terminal }))
            .await
            .unwrap()["process"]
            .take()
    };
    assert_responds(&setup.owner, &id(&terminal)).await;
    assert_eq!(
        inspect(&terminal).await,
        json!({ "hasChildProcesses": false, "foregroundProcess": null })
    );
    send(&setup.owner, &id(&terminal), "/bin/sleep 600\r").await;
    let busy = json!({ "hasChildProcesses": true, "foregroundProcess": "sleep" });
    eventually("the job", async || inspect(&terminal).await == busy).await;
    assert_eq!(inspect(&agent).await["foregroundProcess"], "acme");
    setup.finish().await;
}
