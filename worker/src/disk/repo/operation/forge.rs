//! Opens pull requests and reads their state, through the user's own `gh` or `glab`.

use std::path::Path;
use std::time::Duration;

use berth_shared::ipc::operation::{PollPullRequests, Polled};
use berth_shared::review::{Checks, Forge, PullRequest, PullRequestState};
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};
use serde::Deserialize;
use serde_json::Value;

use super::{Operation, push, sync};
use crate::disk::repo::config;
use crate::disk::repo::git::{self, Git};

/// Polling stops while less of the user's hourly quota at GitHub than this is left.
const RESERVED_QUOTA: f64 = 0.4;

/// Pushes the branch, and returns its open pull request, which it makes if there is none.
pub(super) fn open(
    operation: &mut Operation,
    title: Option<&str>,
    body: Option<&str>,
    draft: bool,
) -> Result<PullRequest> {
    let tree = &operation.tree;
    let branch = tree.branch()?;
    let name = git::short(&branch);
    let forge = forge_of(&tree.git, &push::push_remote(tree, name)?)?;
    let base = operation.base(&branch)?.ok_or_else(|| {
        Error::new(Code::NotFound, format!("{name} has no base to open a pull request against"))
    })?;
    if base.ahead == 0 {
        let message = format!("{name} has no commit that {} lacks", git::short(&base.name));
        return Err(Error::new(Code::NothingToDo, message).hint("commit first"));
    }
    let base =
        sync::on_remote(tree, &base.name)?.map_or(git::short(&base.name).to_owned(), |it| it.1);
    let user = tree.user.clone();

    // First, so that nothing is pushed if the program is missing or not logged in.
    operation.step("looking for an open pull request");
    let (list, field) = match forge {
        Forge::GitHub => (
            vec!["pr", "list", "--state=open", "--json=url,isCrossRepository", "--head", name],
            "url",
        ),
        Forge::GitLab => (vec!["mr", "list", "--output=json", "--source-branch", name], "web_url"),
    };
    let listed: Vec<Value> =
        serde_json::from_slice(&run(&user, forge, &list)?).map_err(unreadable)?;
    // Anyone's fork may have a branch of this name.
    let is_own = |it: &&Value| {
        it["isCrossRepository"] != true && it["source_project_id"] == it["target_project_id"]
    };
    let existing =
        listed.iter().filter(is_own).find_map(|it| parse_url(forge, it[field].as_str()?));
    push::push(operation, false)?;

    let mut is_new = false;
    let request = match existing {
        Some(request) => request,
        None => {
            operation.step("opening a pull request");
            let (mut args, body_flag) = match forge {
                Forge::GitHub => (vec!["pr", "create", "--base", &base], "--body"),
                Forge::GitLab => (
                    vec!["mr", "create", "--yes", "--no-editor", "--target-branch", &base],
                    "--description",
                ),
            };
            match title {
                Some(title) => args.extend(["--title", title, body_flag, body.unwrap_or_default()]),
                None => args.extend(
                    ["--fill"].into_iter().chain(body.into_iter().flat_map(|it| [body_flag, it])),
                ),
            }
            args.extend(draft.then_some("--draft"));
            let find_url = |text: &str| {
                text.split_whitespace()
                    .rev()
                    .find_map(|it| parse_url(forge, it.trim_end_matches(';')))
            };
            match run(&user, forge, &args) {
                Ok(output) => {
                    is_new = true;
                    find_url(&git::line(&output))
                        .ok_or_else(|| unreadable("it names no pull request"))?
                }
                // One from the user's fork, which the list does not tell from those of others.
                Err(error) if error.message.contains("already exists") => {
                    find_url(&error.message).ok_or(error)?
                }
                Err(error) => return Err(error),
            }
        }
    };
    operation.done.changed |= is_new;
    operation.say(format!(
        "{} {}",
        if is_new { "Opened" } else { "Its pull request is" },
        request.url
    ));
    Ok(match poll(&PollPullRequests { requests: vec![request.clone()] }) {
        Ok(mut polled) => polled.requests.swap_remove(0),
        Err(error) => PullRequest { problem: Some(error.message), ..request },
    })
}

/// The setting `berth.forge`, else GitLab for a remote that has that word in its host, else GitHub.
fn forge_of(git: &Git, remote: &str) -> Result<Forge> {
    if let Some(name) = config::values(git, "berth.forge")?.pop() {
        let unknown = |_| {
            Error::new(Code::InvalidConfig, "git's setting berth.forge must be github or gitlab")
        };
        return Forge::deserialize(Value::from(name)).map_err(unknown);
    }
    let url = git.line(["remote", "get-url", "--", remote])?;
    let host = url.split_once("://").map_or(&*url, |(_, rest)| rest).split(['/', ':']).next();
    Ok(if host.is_some_and(|host| host.contains("gitlab")) { Forge::GitLab } else { Forge::GitHub })
}

fn run(git: &Git, forge: Forge, args: &[&str]) -> Result<Vec<u8>> {
    let program = match forge {
        Forge::GitHub => "gh",
        Forge::GitLab => "glab",
    };
    let quiet = ["GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER", "GLAB_NO_PROMPT", "NO_COLOR"];
    let git = quiet.into_iter().fold(git.clone(), |git, name| git.variable(name, "1"));
    let git = git.variable("GLAB_CHECK_UPDATE", "false").variable("CLICOLOR_FORCE", "0");
    git.other_program(program, args, Code::ForgeFailed).map_err(|error| {
        let hint = format!(
            "check that the server has {program} on its PATH, and `{program} auth login` is done"
        );
        Error { message: format!("{program}: {}", error.message), ..error }.hint(hint)
    })
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::ForgeFailed, format!("cannot read the forge's answer: {cause}"))
}

fn parse_url(forge: Forge, url: &str) -> Option<PullRequest> {
    let request = PullRequest {
        forge,
        url: url.to_owned(),
        number: url.rsplit('/').next()?.parse().ok()?,
        state: PullRequestState::Open,
        checks: None,
        problem: None,
    };
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    (is_web && project(&request).is_some()).then_some(request)
}

/// The path of a request's repository, such as `owner/name`.
fn project(request: &PullRequest) -> Option<&str> {
    let path = request.url.splitn(4, '/').nth(3)?;
    let marker = match request.forge {
        Forge::GitHub => "/pull/",
        Forge::GitLab => "/-/merge_requests/",
    };
    Some(path.rsplit_once(marker)?.0)
}

/// Reads the state and the checks of pull requests with one GraphQL query.
pub fn poll(job: &PollPullRequests) -> Result<Polled> {
    let mut requests = job.requests.clone();
    let Some(first) = job.requests.first() else { return Ok(Polled { requests, pause: None }) };
    let mut fields: Vec<_> =
        requests.iter().enumerate().map(|(index, it)| format!("r{index}: {}", field(it))).collect();
    fields.extend(
        (first.forge == Forge::GitHub).then(|| "rateLimit { limit remaining resetAt }".to_owned()),
    );
    let query = format!("query=query {{ {} }}", fields.join(" "));
    let args = ["api", "graphql", "--hostname", first.host(), "--raw-field", &query];
    let output = run(&Git::discover(Path::new("/")), first.forge, &args)?;
    let answer: Value = serde_json::from_slice(&output).map_err(unreadable)?;
    for (index, request) in requests.iter_mut().enumerate() {
        take_state(request, &answer["data"][format!("r{index}")]);
    }
    let quota = &answer["data"]["rateLimit"];
    let left = quota["remaining"].as_f64().zip(quota["limit"].as_f64());
    let renewal = Timestamp::deserialize(&quota["resetAt"]).map(|at| at.since(Timestamp::now()));
    let is_low = left.is_some_and(|(remaining, limit)| remaining < limit * RESERVED_QUOTA);
    Ok(Polled { requests, pause: is_low.then(|| renewal.unwrap_or(Duration::from_secs(3600))) })
}

fn field(request: &PullRequest) -> String {
    // A JSON string is a GraphQL string too.
    let text = |text: &str| Value::from(text).to_string();
    let (project, number) = (project(request).unwrap_or_default(), request.number);
    match request.forge {
        Forge::GitHub => {
            let (owner, name) = project.split_once('/').unwrap_or_default();
            let state = "state draft: isDraft commits(last: 1) { nodes { commit { statusCheckRollup { state } } } }";
            format!(
                "repository(owner: {}, name: {}) {{ request: pullRequest(number: {number}) {{ {state} }} }}",
                text(owner),
                text(name)
            )
        }
        Forge::GitLab => {
            let state = "state draft headPipeline { status }";
            format!(
                "project(fullPath: {}) {{ request: mergeRequest(iid: \"{number}\") {{ {state} }} }}",
                text(project)
            )
        }
    }
}

fn take_state(request: &mut PullRequest, answer: &Value) {
    let found = &answer["request"];
    request.problem = None;
    request.state = match found["state"].as_str().map(str::to_lowercase).as_deref() {
        Some("merged") => PullRequestState::Merged,
        Some("closed") => PullRequestState::Closed,
        Some(_) if found["draft"] == true => PullRequestState::Draft,
        Some(_) => PullRequestState::Open,
        None => return request.problem = Some(format!("{} does not know it", request.host())),
    };
    let checks = found.pointer("/commits/nodes/0/commit/statusCheckRollup/state");
    request.checks = match checks.unwrap_or(&found["headPipeline"]["status"]).as_str() {
        None | Some("SKIPPED") => None,
        Some("SUCCESS") => Some(Checks::Passed),
        Some("FAILURE" | "ERROR" | "FAILED" | "CANCELED") => Some(Checks::Failed),
        Some(_) => Some(Checks::Pending),
    };
}
