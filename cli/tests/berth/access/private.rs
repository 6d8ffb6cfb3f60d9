//! Files are the owner's alone, and secrets are nowhere to be read.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use berth_shared::Code;
use berth_shared::methods::AuthLogin;
use berth_shared::paths::RUNTIME_DIR_VAR;
use serde_json::json;

use super::*;
use crate::support::*;

/// A directory, and everything below it.
fn walk(path: &Path) -> Vec<PathBuf> {
    let below = fs::read_dir(path).into_iter().flatten().flatten();
    below.flat_map(|entry| walk(&entry.path())).chain([path.to_owned()]).collect()
}

fn files_of(server: &Server) -> Vec<PathBuf> {
    [walk(server.state_dir()), walk(&server.runtime_dir().0)].concat()
}

#[tokio::test]
async fn files_and_sockets_are_private_whatever_the_umask_and_programs_get_the_usual_one() {
    let mut server = builder().prepare().unwrap();
    let command = serve_through(&server, "sh", &["-c", r#"umask 0; exec "$@""#, "sh"]);
    server.start_with(command).await.unwrap();
    let client = loaded(&server).await;
    let id = sh(&client, "umask; exec cat").await.id;
    wait_for_text(&client, &id, "^0022$").await;
    server.token().await.unwrap();

    let files = files_of(&server);
    let runtime = server.runtime_dir();
    assert!(files.contains(&runtime.socket()) && files.contains(&runtime.worker_socket(&id)));
    assert!(walk(server.state_dir()).len() > 2);
    // A link has no mode of its own.
    for path in files.iter().filter(|path| !path.is_symlink()) {
        // A file on its way to the store may have gone since it was listed.
        let mode = path.metadata().map_or(0, |found| found.mode());
        assert_eq!(mode & 0o077, 0, "{path:?} has mode {mode:o}");
    }
    finish(server).await;
}

#[tokio::test]
async fn commands_hooks_and_checkouts_get_no_more_than_the_users_umask_allows() {
    for mask in [0o077, 0o027] {
        let mut server = builder().prepare().unwrap();
        let script = format!(r#"umask {mask:o}; exec "$@""#);
        server.start_with(serve_through(&server, "sh", &["-c", &script, "sh"])).await.unwrap();
        let client = loaded(&server).await;
        let id = sh(&client, "umask; exec cat").await.id;
        wait_for_text(&client, &id, &format!("^{mask:04o}$")).await;

        let repo = server.root().join("app");
        let mut setup = with_env_of(&server, "sh");
        setup.args(["-ec", REPOSITORY, "sh"]).arg(&repo);
        assert!(setup.status().unwrap().success());
        cli(&server, &["repo", "add", repo.to_str().unwrap()]).await;
        cli(&server, &["repo", "trust", "app"]).await;
        let create = ["worktree", "create", "--repo", "app", "--name", "new"];
        let checkout = PathBuf::from(cli(&server, &create).await["path"].as_str().unwrap());
        let made = [walk(&checkout), walk(&repo.join(".git/worktrees"))].concat();
        for name in ["src/main.c", ".env", "from-hook"] {
            assert!(made.contains(&checkout.join(name)), "{name} is not in {made:#?}");
        }
        // A link has no mode of its own.
        let files = made.iter().map(PathBuf::as_path).filter(|path| !path.is_symlink());
        for path in files.chain(checkout.parent()) {
            let mode = path.metadata().unwrap().mode();
            assert_eq!(mode & mask, 0, "{path:?} has mode {mode:o}");
            assert_eq!(mode & 0o040, !mask & 0o040, "{path:?} has mode {mode:o}");
        }
        finish(server).await;
    }
}

/// Makes a repository at `$1`, with a file to copy and a setup hook.
const REPOSITORY: &str = r#"
    umask 022; git init -q "$1"; cd "$1"; mkdir src; touch src/main.c .env; echo .env > .gitignore
    printf '[hooks]\nsetup = "touch from-hook"\n[files]\ncopy = [".env"]\n' > berth.toml
    git add -A; git -c user.name=Test -c user.email=test@example.test commit -qm first"#;

#[tokio::test]
async fn no_secret_is_on_disk_in_the_log_or_in_a_programs_environment() {
    let inherited = "a-secret-of-the-servers-session";
    let builder = builder().args(["--log-level", "trace"]);
    let (server, owner) = start_with(builder.env("CLOUD_API_KEY", inherited)).await;
    let issued = issue(&owner, false, None).await;
    let login = AuthLogin { code: Some(server.login_code().to_owned()), token: None };
    let remote = server.remote("").await.unwrap();
    let redeemed = remote.call(login).await.unwrap().token.unwrap();
    let mistyped = format!("{}x", issued.token);
    assert!(server.remote(&mistyped).await.is_err());
    let login = server.remote("").await.unwrap();
    login.call_json("auth.login", json!({ "token": issued.token })).await.unwrap();
    let id = sh(&server.remote(&issued.token).await.unwrap(), "env; echo over; exec cat").await.id;
    wait_for_text(&owner, &id, "^over$").await;

    let on_disk = || {
        let files = files_of(&server).into_iter().filter_map(|path| fs::read(path).ok());
        String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned()
    };
    eventually("the log", async || server.log().contains("terminal.wait")).await;
    let places = [
        ("on disk", on_disk(), issued.access.id.as_str()),
        ("in the log", server.log(), "terminal.create"),
        ("in the environment", read(&owner, &id).await.concat(), "BERTH_TERMINAL_ID"),
    ];
    let codes = [server.login_code(), code_in(&issued.login_url)];
    for (place, text, expected) in places {
        assert!(text.contains(expected), "{expected} is not {place}");
        for secret in [&issued.token, &redeemed, inherited].into_iter().chain(codes) {
            assert!(!text.contains(secret), "{secret} is {place}");
        }
    }
    finish(server).await;
}

#[tokio::test]
async fn an_unsafe_runtime_directory_is_refused_and_left_untouched() {
    let mut server = builder().prepare().unwrap();
    let root = server.root().to_owned();
    let private = |name: &str| {
        DirBuilder::new().mode(0o700).create(root.join(name)).unwrap();
        root.join(name)
    };
    fs::set_permissions(private("open"), Permissions::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink(private("target"), root.join("link")).unwrap();
    fs::write(root.join("file"), "").unwrap();
    let long = "x".repeat(100);
    let mut cases = vec![
        ("open", "its mode is 755"),
        ("link", "symbolic link"),
        ("file", "not a directory"),
        (&long, "too long"),
    ];
    let foreign = private("foreign");
    match as_root(|| std::os::unix::fs::chown(foreign, Some(54321), None)) {
        Ok(()) => cases.push(("foreign", "belongs to uid 54321")),
        Err(_) => berth_loadtest::fault::skip("its directory of another owner needs root"),
    }
    for (name, cause) in cases {
        server.set_env(RUNTIME_DIR_VAR, root.join(name));
        let error = cli_error(&server, &["serve", "--listen", "127.0.0.1:0"]).await;
        assert_eq!(error.code, Code::UnsafeDirectory, "{error}");
        assert!(error.message.contains(name) && error.message.contains(cause), "{error}");
        assert_eq!(walk(&root.join(name)).len(), 1, "{name}");
    }
}
