//! Serves a folder of repositories on loopback, through the real `git http-backend`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

/// The one password of the user `me`. Requests below `/private` need it.
pub const PASSWORD: &str = "open-sesame-42";
const AUTHORIZATION: &str = "Basic bWU6b3Blbi1zZXNhbWUtNDI=";

pub struct HttpRemote {
    address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    root: PathBuf,
    /// While set, the second half of a pack is held back.
    holds: AtomicBool,
    requests: AtomicUsize,
}

impl HttpRemote {
    pub fn serve(root: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::new(State { root: root.to_owned(), ..State::default() });
        let shared = state.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || answer(socket, &state));
            }
        });
        Self { address, state }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.address)
    }

    pub fn url_with(&self, password: &str, path: &str) -> String {
        format!("http://me:{password}@{}/{path}", self.address)
    }

    pub fn hold(&self, holds: bool) {
        self.state.holds.store(holds, Ordering::SeqCst);
    }

    pub fn requests(&self) -> usize {
        self.state.requests.load(Ordering::SeqCst)
    }
}

impl Drop for HttpRemote {
    fn drop(&mut self) {
        self.hold(false);
    }
}

fn answer(mut socket: TcpStream, state: &State) -> std::io::Result<()> {
    state.requests.fetch_add(1, Ordering::SeqCst);
    let mut reader = BufReader::new(socket.try_clone()?);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    };
    let request: Vec<_> = head.first().map_or("", String::as_str).split(' ').collect();
    let [method, target, _] = request[..] else { return Ok(()) };
    let mut body = vec![0; header("Content-Length").parse().unwrap_or(0)];
    reader.read_exact(&mut body)?;
    // A request that comes to it as to a proxy has the whole URL.
    let target =
        target.strip_prefix("http://").map_or(target, |url| &url[url.find('/').unwrap()..]);
    if target.starts_with("/private") && header("Authorization") != AUTHORIZATION {
        return socket.write_all(
            b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=\"git\"\r\nContent-Length: 0\r\n\r\n",
        );
    }
    let target = target.strip_prefix("/private").unwrap_or(target);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut backend = Command::new("git");
    backend.arg("http-backend").env_clear().env("GIT_PROJECT_ROOT", &state.root).envs([
        ("PATH", &*std::env::var("PATH").unwrap()),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("GIT_PROTOCOL", header("Git-Protocol")),
        ("REQUEST_METHOD", method),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", header("Content-Type")),
        ("HTTP_CONTENT_ENCODING", header("Content-Encoding")),
    ]);
    let mut child =
        backend.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    child.stdin.take().unwrap().write_all(&body)?;
    let reply = child.wait_with_output()?.stdout;
    let status = if reply.starts_with(b"Status: 404") { "404 No" } else { "200 OK" };
    write!(socket, "HTTP/1.0 {status}\r\n")?;
    let (first, second) = reply.split_at(reply.len() / 2);
    socket.write_all(first)?;
    let is_pack = reply.windows(9).any(|bytes| bytes == b"packfile\n");
    while is_pack && state.holds.load(Ordering::SeqCst) {
        std::thread::sleep(Duration::from_millis(20));
    }
    socket.write_all(second)
}
