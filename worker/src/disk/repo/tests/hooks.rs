//! Reading the files that hold hooks.

use berth_shared::Code;
use berth_shared::worktree::Hooks;

use super::*;

const TOML: &str = "[hooks]\nsetup = '''\nnpm ci\necho é\n'''\n[files]\ncopy = ['./.env']\n";
const YAML: &str = "scripts:\n  setup: |\n    npm ci\n    echo é\ndefaultTabs: []\n";

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Option<Hooks>> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join(name), bytes).unwrap();
    crate::disk::repo::hooks::read(dir.path())
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    for (name, text) in [("berth.toml", TOML), ("orca.yaml", YAML)] {
        let plain = read(name, text).unwrap().unwrap();
        assert_eq!(plain.setup.as_deref(), Some("npm ci\necho é"));
        let windows = format!("\u{feff}# a comment\n{text}").replace('\n', "\r\n");
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [windows.into_bytes(), wide, text.replace('\n', "\r").into_bytes()] {
            assert_eq!(read(name, saved).unwrap().as_ref(), Some(&plain));
        }
        assert_ne!(read(name, text.replace("ci", "i")).unwrap().unwrap().hash, plain.hash);
        assert_eq!(read(name, "# nothing\n"), Ok(None));
    }
}

#[test]
fn a_bad_file_is_refused_with_the_reason() {
    for (name, text, reason) in [
        ("berth.toml", "[hooks]\nsetpu = 'x'", "line 2: unknown field `setpu`"),
        ("berth.toml", "[files]\ncopy = ['../secret']", "not a path inside"),
        ("berth.toml", "[files]\nlink = ['/etc']", "not a path inside"),
        ("berth.toml", "[files]\ncopy = ['.git/config']", "not a path inside"),
        ("berth.toml", "[files]\ndisposable = ['.']", "not a path inside"),
        ("berth.toml", "[files]\ndisposable = ['../data']", "not a path inside"),
        ("berth.toml", "[files]\ndisposable = ['dist[']", "invalid range pattern"),
        ("berth.toml", "[files]\ndisposable = 'dist'", "line 2: invalid type"),
        ("berth.toml", "[hooks]\ntimeout = 'soon'", "not a duration"),
        ("berth.toml", &"#".repeat(300_000), "longer than"),
        ("orca.yaml", "scripts:\n\u{a0} archive: x", "line 2 is indented with a no-break space"),
        ("orca.yaml", "scripts:\n  setup: [a", "line"),
    ] {
        let error = read(name, text).unwrap_err();
        assert_eq!(error.code, Code::InvalidConfig);
        assert!(error.message.contains(name) && error.message.contains(reason), "{error}");
    }
}
