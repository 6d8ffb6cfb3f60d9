//! Sends the request of a webhook, and tells one that was never sent from one that got no answer.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::ipc::disk::{Post, Posted};
use berth_shared::{Code, Error, RELEASE, Result, ipc};
use http::{HeaderValue, Uri};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

/// For each address, and for each read and write.
const PATIENCE: Duration = Duration::from_secs(10);
/// The head of the answer, of which only the status is used.
const HEAD_BYTES: usize = 16 * 1024;

pub fn send(job: &Post, link: &UnixStream) -> Result<Posted> {
    exchange(job, link).map_err(|cause| Error::new(Code::Unreachable, cause.to_string()))
}

fn exchange(job: &Post, link: &UnixStream) -> io::Result<Posted> {
    let url: Uri = job.url.parse().map_err(io::Error::other)?;
    let authority = url.authority().ok_or_else(|| io::Error::other("the URL has no host"))?;
    let (host, secure) =
        (authority.host().trim_matches(['[', ']']), url.scheme_str() != Some("http"));
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let mut request = format!(
        "POST {}{query} HTTP/1.1\r\nHost: {authority}\r\nUser-Agent: berth/{RELEASE}\r\n\
         Connection: close\r\nContent-Length: {}\r\n",
        url.path(),
        job.body.len()
    );
    for (name, value) in &job.headers {
        HeaderValue::from_str(value).map_err(io::Error::other)?;
        request += &format!("{name}: {value}\r\n");
    }
    request += &format!("\r\n{}", job.body);

    let mut socket = connect(host, authority.port_u16().unwrap_or(if secure { 443 } else { 80 }))?;
    if !secure {
        return ask(socket, &request, link);
    }
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let mut session = ClientConnection::new(trust(job), name).map_err(io::Error::other)?;
    while session.is_handshaking() {
        session.complete_io(&mut socket)?;
    }
    ask(StreamOwned::new(session, socket), &request, link)
}

fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the host has no address"));
    for address in (host, port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
    }
    let socket = outcome?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    Ok(socket)
}

fn trust(job: &Post) -> Arc<ClientConfig> {
    let found = match &job.roots {
        Some(file) => rustls_native_certs::load_certs_from_paths(Some(file), None),
        None => rustls_native_certs::load_native_certs(),
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    #[allow(deprecated, reason = "it picks the provider that the workspace builds")]
    let config = ClientConfig::builder();
    Arc::new(config.with_root_certificates(roots).with_no_client_auth())
}

fn ask(mut stream: impl Read + Write, request: &str, mut link: &UnixStream) -> io::Result<Posted> {
    ipc::write_json(&mut link, &Result::<_>::Ok(Posted::Connected))?;
    ipc::read_json::<()>(&mut link)?;
    stream.write_all(request.as_bytes())?;
    stream.flush()?;
    let (mut head, mut length) = (vec![0; HEAD_BYTES], 0);
    while let Ok(more @ 1..) = stream.read(&mut head[length..]) {
        length += more;
        // With no room for headers the parse fails, but only after it has read the status.
        let mut response = httparse::Response::new(&mut []);
        let _ = response.parse(&head[..length]);
        if let Some(status) = response.code {
            return Ok(Posted::Answered(status));
        }
    }
    Ok(Posted::Unanswered)
}
