//! The real coding agents, against a mock model. `agent-tests/run` installs them and runs these.

mod day;
mod kinds;
mod lab;
mod readme;
mod shell;
mod terminal_client;
mod truth;

macro_rules! for_each_agent {
    ($($name:ident: $kind:ident),*) => {$(
        mod $name {
            #[tokio::test]
            #[ignore = "agent-tests/run runs it"]
            async fn lives_a_day() {
                super::day::live(&super::kinds::$kind).await;
            }

            #[tokio::test]
            #[ignore = "agent-tests/run runs it"]
            async fn is_known_when_it_is_typed_in_a_shell() {
                super::shell::type_in(&super::kinds::$kind).await;
            }
        }
    )*};
}

for_each_agent!(claude: CLAUDE, codex: CODEX, gemini: GEMINI, opencode: OPENCODE);
