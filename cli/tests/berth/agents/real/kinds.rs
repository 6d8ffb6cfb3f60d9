//! What the tests know of each agent, written apart from the profiles that they check.

pub struct Kind {
    pub name: &'static str,
    /// Files below the home directory, with `PORT` for the model's port.
    pub settings: &'static [(&'static str, &'static str)],
    /// Words of each dialog of a first run, and of the choice that goes on.
    pub first_run: &'static [(&'static str, &'static str)],
    /// Words of the dialog before a command, and of its choices that allow and that refuse it.
    pub permission: [&'static str; 3],
    /// Words that show when it has started.
    pub ready: &'static str,
    /// The keys that interrupt a turn, and that lead back to a shell.
    pub interrupt: &'static [&'static str],
    pub leave: &'static [&'static str],
    /// Whether it takes hooks and tools for one launch.
    pub has_hooks: bool,
}

/// Goes into `~/.profile`, where users keep their keys. None is real.
pub const PROFILE: &str = "
export ANTHROPIC_BASE_URL=http://127.0.0.1:PORT ANTHROPIC_API_KEY=made-up-00000000000000000000
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1
export MOCK_KEY=made-up
export GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:PORT GEMINI_API_KEY=made-up
export OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 npm_config_offline=true
";

pub const CLAUDE: Kind = Kind {
    name: "claude",
    settings: &[
        (".claude/settings.json", r#"{"permissions": {"defaultMode": "default"}}"#),
        (
            ".claude.json",
            r#"{"hasCompletedOnboarding": true,
                "customApiKeyResponses": {"approved": ["00000000000000000000"]}}"#,
        ),
    ],
    first_run: &[("Files here can run code", "Yes"), ("Make auto mode your default", "No")],
    permission: ["Do you want to proceed?", "Yes", "No"],
    ready: "manual mode on",
    interrupt: &["escape"],
    leave: &["ctrl-z"],
    has_hooks: true,
};

pub const CODEX: Kind = Kind {
    name: "codex",
    settings: &[(
        ".codex/config.toml",
        r#"model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.daemon_updates = false

[model_providers.mock]
name = "mock"
base_url = "http://127.0.0.1:PORT/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"#,
    )],
    first_run: &[("Trust this folder?", "Trust and continue")],
    permission: ["Would you like to run the following", "Yes, proceed", "No"],
    ready: "mock default",
    interrupt: &["escape"],
    leave: &["ctrl-z"],
    has_hooks: true,
};

pub const GEMINI: Kind = Kind {
    name: "gemini",
    settings: &[(
        ".gemini/settings.json",
        r#"{"security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-flash"},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
            "privacy": {"usageStatisticsEnabled": false}}"#,
    )],
    first_run: &[("Do you trust the files in this folder?", "Trust parent folder")],
    permission: ["Allow execution of", "Allow once", "No"],
    ready: "Type your message",
    interrupt: &["escape"],
    leave: &["ctrl-d", "ctrl-d"],
    has_hooks: false,
};

pub const OPENCODE: Kind = Kind {
    name: "opencode",
    settings: &[(
        "../config/opencode/opencode.json",
        r#"{"$schema": "https://opencode.ai/config.json",
            "provider": {"anthropic": {"options": {"baseURL": "http://127.0.0.1:PORT/v1"}}},
            "model": "anthropic/claude-sonnet-4-5", "permission": {"bash": "ask"}, "autoupdate": false}"#,
    )],
    first_run: &[],
    permission: ["Permission required", "Allow once", "Reject"],
    ready: "ctrl+p commands",
    interrupt: &["escape", "escape"],
    leave: &["ctrl-z"],
    has_hooks: true,
};
