//! Real nginx and real Caddy, on the shipped files with only addresses and a certificate put in.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use berth_loadtest::http::{self, Response};
use berth_shared::ids::random;
use tempfile::TempDir;
use tokio::net::{TcpSocket, TcpStream};
use tokio::process::{Child, Command};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{WebSocketStream, tungstenite};

use super::*;

const NAME: &str = "box.example";
const SUBDOMAINS: &str = "*.preview.box.example";
/// Where the tests' connections come from, so that a log can tell them from the proxy's.
pub const CLIENT: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 7);

pub type Socket = WebSocketStream<TlsStream<TcpStream>>;

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Nginx,
    Caddy,
}

pub struct Proxy {
    address: SocketAddr,
    tls: TlsConnector,
    _child: Child,
    _folder: TempDir,
}

/// A shipped file, in which each text to replace must occur.
fn adapted(name: &str, replacements: &[(&str, &str)]) -> String {
    let text = std::fs::read_to_string(shipped(name)).unwrap();
    replacements.iter().fold(text, |text, (old, new)| {
        assert!(text.contains(old), "{name} has no {old:?}");
        text.replace(old, new)
    })
}

impl Kind {
    fn file(self, site: &str) -> String {
        match self {
            Self::Nginx => format!("nginx/{site}.conf"),
            Self::Caddy => format!("caddy/{site}.Caddyfile"),
        }
    }

    /// The flags that the file's own comment tells people to give Berth.
    pub fn flags(self, site: &str) -> Vec<String> {
        let text = adapted(&self.file(site), &[]);
        let line = text.lines().find_map(|line| line.split_once("berth service install")).unwrap();
        line.1.split_whitespace().map(str::to_owned).collect()
    }
}

impl Proxy {
    /// The proxy gives up on what is idle after `timeout` seconds.
    pub async fn start(kind: Kind, site: &str, upstream: SocketAddr, timeout: u32) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let made =
            rcgen::generate_simple_self_signed([NAME, SUBDOMAINS].map(String::from)).unwrap();
        std::fs::write(folder.path().join("fullchain.pem"), made.cert.pem()).unwrap();
        std::fs::write(folder.path().join("privkey.pem"), made.signing_key.serialize_pem())
            .unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone()).unwrap();
        #[allow(deprecated, reason = "it picks the provider that the workspace builds")]
        let tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();

        // On a loopback address of its own, no other test can take the port before the proxy does.
        let [a, b] = random();
        // It never listens, so a copy in another test's child neither answers nor is in the way.
        let chooser = TcpSocket::new_v4().unwrap();
        chooser.set_reuseaddr(true).unwrap();
        chooser.bind((Ipv4Addr::new(127, a | 1, b, 1), 0).into()).unwrap();
        let address = chooser.local_addr().unwrap();
        let is_for_previews = matches!(site, "previews" | "subdomains");
        let shipped = if is_for_previews { "127.0.0.1:6779" } else { "127.0.0.1:6770" };
        let text = adapted(&kind.file(site), &[(shipped, &upstream.to_string())]);
        let text = text.replace("/etc/ssl/preview.box.example", "/etc/ssl/box.example");
        let text = text.replace("/etc/ssl/box.example", folder.path().to_str().unwrap());
        let last_port = if site == "previews" { 6799 } else { address.port() };
        let mut command = match kind {
            Kind::Nginx => nginx(&text, folder.path(), address, timeout),
            Kind::Caddy => caddy(&text, folder.path(), address, timeout),
        };
        let log = folder.path().join("log");
        command.stdin(Stdio::null()).stderr(std::fs::File::create(&log).unwrap());
        let mut child = command.kill_on_drop(true).spawn().expect("see .ci/install");
        eventually("the proxy to listen", async || {
            let exited = child.try_wait().unwrap();
            assert!(exited.is_none(), "{}", std::fs::read_to_string(&log).unwrap());
            TcpStream::connect((address.ip(), last_port)).await.is_ok()
        })
        .await;
        Self { address, tls: Arc::new(tls).into(), _child: child, _folder: folder }
    }

    pub fn host(&self) -> String {
        format!("{NAME}:{}", self.address.port())
    }

    pub async fn connect(&self) -> TlsStream<TcpStream> {
        self.connect_to(NAME).await
    }

    /// Connects as a browser does to `host`, where port 443 stands for the proxy's own.
    pub async fn connect_to(&self, host: &str) -> TlsStream<TcpStream> {
        let (name, port) = host.split_once(':').unwrap_or((host, ""));
        let address =
            SocketAddr::new(self.address.ip(), port.parse().unwrap_or(self.address.port()));
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((CLIENT, 0).into()).unwrap();
        let stream = socket.connect(address).await.unwrap();
        patiently("TLS", self.tls.connect(name.to_owned().try_into().unwrap(), stream))
            .await
            .unwrap()
    }

    pub async fn get(&self, path: &str) -> Response {
        http::get_over(self.connect().await, path, &[("host", &self.host())]).await.unwrap()
    }

    /// Opens a WebSocket as a page of `origin` does.
    pub async fn open(&self, path: &str, origin: &str) -> Result<Socket, tungstenite::Error> {
        let mut request = format!("wss://{}{path}", self.host()).into_client_request().unwrap();
        request.headers_mut().insert("origin", origin.parse().unwrap());
        let opening = tokio_tungstenite::client_async(request, self.connect().await);
        Ok(patiently("an upgrade", opening).await?.0)
    }
}

fn nginx(site: &str, folder: &Path, address: SocketAddr, timeout: u32) -> Command {
    let site = site.replace("listen 443", &format!("listen {address}"));
    let site = site.replace("listen 6780", &format!("listen {}:6780", address.ip()));
    let shorter = format!("proxy_read_timeout {timeout}s");
    let snippet = adapted("nginx/berth-proxy.conf", &[("proxy_read_timeout 60s", &shorter)]);
    std::fs::create_dir(folder.join("snippets")).unwrap();
    std::fs::write(folder.join("snippets/berth-proxy.conf"), snippet).unwrap();
    let for_previews = adapted("nginx/berth-preview.conf", &[]);
    std::fs::write(folder.join("snippets/berth-preview.conf"), for_previews).unwrap();
    let temporary = ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"];
    let temporary = temporary.map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let whole = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}\n\
         http {{ access_log off; {temporary}\n{site}}}"
    );
    std::fs::write(folder.join("nginx.conf"), whole).unwrap();
    let mut command = Command::new("nginx");
    command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
    command.arg("-p").arg(folder).args(["-e", "stderr", "-c", "nginx.conf"]);
    command
}

fn caddy(site: &str, folder: &Path, address: SocketAddr, timeout: u32) -> Command {
    let (ip, port) = (address.ip(), address.port());
    let own = format!("\nhttps://{NAME}:{port} {{\nbind {ip}\ntls fullchain.pem privkey.pem");
    let site = site.replace(&format!("\n{NAME} {{"), &own);
    let site =
        site.replace(":6799 {", &format!(":6799 {{\nbind {ip}\ntls fullchain.pem privkey.pem"));
    let site = site.replace(
        &format!("{SUBDOMAINS} {{"),
        &format!("https://{SUBDOMAINS}:{port} {{\nbind {ip}"),
    );
    assert!(site.contains("privkey.pem") && site.contains("bind"));
    // With these it asks no authority for a certificate, and opens no other port.
    let whole = format!(
        "{{\nadmin off\nauto_https off\nocsp_stapling off\n\
         servers {{\nprotocols h1\ntimeouts {{\nidle {timeout}s\n}}\n}}\n}}\n{site}"
    );
    std::fs::write(folder.join("Caddyfile"), whole).unwrap();
    let mut command = Command::new("caddy");
    command.envs(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(|name| (name, folder)));
    command.current_dir(folder).args(["run", "--config", "Caddyfile"]);
    command
}
