//! A kernel that is too old is named by `serve` and by `doctor`.

use std::process::Command;

use super::*;

/// Runs its other arguments under a filter that answers one system call with ENOSYS.
const WITHOUT_CALL: &str = r#"
import ctypes, os, struct, sys
LOAD_NUMBER, IF_EQUAL, RETURN, ENOSYS, ALLOW = 0x20, 0x15, 0x06, 0x50026, 0x7FFF0000
steps = [(LOAD_NUMBER, 0, 0, 0), (IF_EQUAL, 0, 1, int(sys.argv[1])), (RETURN, 0, 0, ENOSYS), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
NO_NEW_PRIVS, SECCOMP, FILTER = 38, 22, 2
prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_ulong(0)
assert prctl(NO_NEW_PRIVS, ctypes.c_ulong(1), zero, zero, zero) == 0
assert prctl(SECCOMP, ctypes.c_ulong(FILTER), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[2], sys.argv[2:])
"#;

fn kernel_finding(mut wrapper: Command) -> serde_json::Value {
    let printed = wrapper.args([binary(), "doctor", "--json"]).output().unwrap();
    let result: serde_json::Value = serde_json::from_slice(&printed.stdout).unwrap();
    let mut findings = result["findings"].as_array().unwrap().iter();
    findings.find(|finding| finding["check"] == "kernel").expect("a finding").clone()
}

#[tokio::test]
async fn an_old_release_or_a_missing_call_is_named_and_terminals_still_run() {
    let openat2 = libc::SYS_openat2.to_string();
    for (program, args, named) in [
        ("setarch", &["--uname-2.6"][..], "Linux 2.6."),
        ("python3", &["-c", WITHOUT_CALL, &openat2], "lacks openat2"),
    ] {
        let mut server = builder().env("BERTH_LISTEN", "0").prepare().unwrap();
        assert_eq!(kernel_finding(with_env_of(&server, "env"))["status"], "ok");
        let mut wrapper = with_env_of(&server, program);
        wrapper.args(args);
        let finding = kernel_finding(wrapper);
        assert_eq!(finding["status"], "problem");
        let says_so = |text: &str| text.contains(named) && text.contains("needs 5.6 or later");
        assert!(says_so(finding["message"].as_str().unwrap()), "{finding}");

        server.start_with(serve_through(&server, program, args)).await.unwrap();
        eventually("the warning", async || server.log().lines().any(says_so)).await;
        let client = loaded(&server).await;
        assert_responds(&client, &shell(&client).await.id).await;
        finish(server).await;
    }
}

#[tokio::test]
async fn a_kernel_on_which_no_terminal_could_run_is_refused() {
    let mut server = builder().prepare().unwrap();
    let args = ["-c", WITHOUT_CALL, &libc::SYS_pidfd_open.to_string()];
    let refusal = server.start_with(serve_through(&server, "python3", &args)).await.unwrap_err();
    assert!(refusal.to_string().contains("lacks pidfd_open"), "{refusal}");
}
