//! One app behind a preview and behind nginx: small requests, a large download, and pings meanwhile.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use berth_client::Client;
use berth_loadtest::pulse::Pulse;
use berth_loadtest::wait::until;
use berth_loadtest::{Server, http};
use berth_shared::methods::PreviewOpen;
use clap::value_parser;
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::time::sleep;

use crate::peers::berth;
use crate::report::{Report, Target, millis};
use crate::usage::anonymous_kib;

const SMALL_BYTES: usize = 1024;
const LARGE_BYTES: u64 = 2_000_000_000;
/// As many as Chromium opens for five tabs.
const CONNECTIONS: &str = "30";
const PINGED_SOCKETS: usize = 10;
const PING_INTERVAL: Duration = Duration::from_millis(50);
/// The app is as quick as one can be, so that the proxy is what is measured.
const APP: &str = "server { listen ADDRESS; sendfile on; root .; }";
/// nginx at its best: it keeps its connections to the app, and reads as much at once as Berth does.
const PROXY: &str = "upstream app { server UPSTREAM; keepalive 64; keepalive_requests 1000000; }
server { listen ADDRESS; location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection '';
proxy_buffering off; proxy_buffer_size 256k; proxy_buffers 4 256k; } }";

#[derive(clap::Args)]
pub struct Options {
    /// How many times each proxy carries each load
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// How long the small requests go on each time
    #[arg(long, default_value = "4s", value_parser = crate::span)]
    load: Duration,
}

/// What the rounds of one proxy have measured.
#[derive(Default)]
struct Samples {
    requests: Vec<f64>,
    megabytes: Vec<f64>,
    /// Berth's ping p99 during each of the two loads.
    pings: [Vec<f64>; 2],
}

/// Loads the two proxies by turns.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let (server, token) = berth::serve(binary).await?;
    let client = server.client().await?;
    std::fs::write(server.root().join("small"), [b'x'; SMALL_BYTES])?;
    std::fs::File::create(server.root().join("large"))?.set_len(LARGE_BYTES)?;
    let app = nginx(&server, &client, APP).await?;
    let peer = nginx(&server, &client, &PROXY.replace("UPSTREAM", &app.to_string())).await?;
    let (preview, cookie) = enter(&client, app).await?;
    // The first read of the file fills the page cache, which neither proxy should pay for.
    download(&server, app, &cookie).await?;

    let (mut calm, mut grown) = (Vec::new(), Vec::new());
    let mut samples = [Samples::default(), Samples::default()];
    for _ in 0..options.rounds {
        calm.push(pinged(&server, &token, sleep(options.load)).await?.1);
        for (address, samples) in [preview, peer].into_iter().zip(&mut samples) {
            let (rate, ping) =
                pinged(&server, &token, requests(address, &cookie, options.load)).await?;
            samples.requests.push(rate?);
            samples.pings[0].push(ping);
            let (downloaded, ping) =
                pinged(&server, &token, download(&server, address, &cookie)).await?;
            let (rate, growth) = downloaded?;
            samples.megabytes.push(rate);
            samples.pings[1].push(ping);
            grown.extend((address == preview).then_some(growth));
        }
    }
    server.finish().await?;

    let mut report = Report::new("previews");
    let calm = report.figure("Ping p99, calm", "ms", &calm);
    let mut pair = |name: &str, unit, pick: &dyn Fn(&Samples) -> &Vec<f64>| {
        [("Berth", 0), ("nginx", 1)]
            .map(|(peer, at)| report.peer_figure(name, peer, unit, pick(&samples[at])))
    };
    let requests = pair("Requests", "a second", &|it| &it.requests);
    let megabytes = pair("Download", "MB/s", &|it| &it.megabytes);
    let [under_requests, _] =
        pair("Berth's ping p99 under requests through", "ms", &|it| &it.pings[0]);
    let [under_download, _] =
        pair("Berth's ping p99 under a download through", "ms", &|it| &it.pings[1]);
    report.check("Requests: Berth / nginx", requests[0] / requests[1], Target::AtLeast(0.8));
    report.check("Download: Berth / nginx", megabytes[0] / megabytes[1], Target::AtLeast(0.8));
    report.check("Ping p99 under requests / calm", under_requests / calm, Target::AtMost(2.0));
    report.check("Ping p99 under a download / calm", under_download / calm, Target::AtMost(2.0));
    let most = grown.into_iter().fold(0.0, f64::max);
    report.check("The gateway's growth during 2 GB, KiB", most, Target::Below(4096.0));
    Ok(report)
}

/// Runs nginx with one site in a terminal, and returns its address.
async fn nginx(server: &Server, client: &Client, site: &str) -> Result<SocketAddr> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let site = site.replace("ADDRESS", &address.to_string());
    let temporary = ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"];
    let temporary = temporary.map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let (root, name) = (server.root().to_string_lossy(), format!("{}.conf", address.port()));
    let whole = format!(
        "daemon off; master_process off; pid {name}.pid; error_log stderr; events {{}}
         http {{ access_log off; keepalive_requests 1000000; {temporary} {site} }}"
    );
    std::fs::write(server.root().join(&name), whole)?;
    let script = r#"PATH=$PATH:/usr/sbin exec nginx -e stderr -p "$0" -c "$1""#;
    berth::create(client, &["sh", "-c", script, &root, &name]).await?;
    until("nginx to listen", async || TcpStream::connect(address).await.ok()).await?;
    Ok(address)
}

/// Opens a preview of `app`, and returns its address and its cookie.
async fn enter(client: &Client, app: SocketAddr) -> Result<(SocketAddr, String)> {
    let asked =
        PreviewOpen { port: app.port().try_into()?, path: None, terminal: None, host: None };
    let opened = client.call(asked).await?;
    let address = opened.preview.origin.trim_start_matches("http://").parse()?;
    let entered = http::get(address, &opened.url[opened.preview.origin.len()..], &[]).await?;
    let cookie = entered.header("set-cookie").and_then(|line| line.split(';').next());
    Ok((address, format!("Cookie: {}", cookie.context("the link gave no cookie")?)))
}

/// The outcome of `load`, and the p99 in milliseconds of the pings during it.
async fn pinged<T>(
    server: &Server,
    token: &str,
    load: impl Future<Output = T>,
) -> Result<(T, f64)> {
    let mut sockets = Vec::new();
    for _ in 0..PINGED_SOCKETS {
        sockets.push(server.websocket(Some(token)).await?);
    }
    let pulse = Pulse::start(server.address(), sockets, PING_INTERVAL);
    let outcome = load.await;
    let trace = pulse.stop().await?;
    ensure!(trace.dropped == 0, "a pinged socket was dropped");
    Ok((outcome, millis(trace.during(..).p99)))
}

/// Requests a second, by wrk.
async fn requests(address: SocketAddr, cookie: &str, time: Duration) -> Result<f64> {
    let (seconds, url) = (time.as_secs().to_string(), format!("http://{address}/small"));
    let text =
        output("wrk", &["-t1", "-c", CONNECTIONS, "-d", &seconds, "-H", cookie, &url]).await?;
    ensure!(!text.contains("Non-2xx") && !text.contains("errors"), "requests failed:\n{text}");
    let rate = text.lines().find_map(|line| line.strip_prefix("Requests/sec:"));
    Ok(rate.context("wrk printed no rate")?.trim().parse()?)
}

/// The rate in MB/s, and the most by which the gateway's memory grew meanwhile, in KiB.
async fn download(server: &Server, address: SocketAddr, cookie: &str) -> Result<(f64, f64)> {
    let (url, gateway) = (format!("http://{address}/large"), [server.gateway().pid]);
    let (before, began) = (anonymous_kib(&gateway)?, Instant::now());
    let arguments =
        ["-sf", "--noproxy", "*", "-o", "/dev/null", "-w", "%{size_download}", "-H", cookie, &url];
    let (mut curl, mut most) = (std::pin::pin!(output("curl", &arguments)), before);
    loop {
        tokio::select! {
            size = &mut curl => {
                ensure!(size?.parse() == Ok(LARGE_BYTES), "the download was cut short");
                return Ok((LARGE_BYTES as f64 / 1e6 / began.elapsed().as_secs_f64(), most - before));
            }
            // Off this thread, which also takes the pongs.
            weighed = tokio::task::spawn_blocking(move || {
                std::thread::sleep(Duration::from_millis(250));
                anonymous_kib(&gateway)
            }) => most = most.max(weighed??),
        }
    }
}

async fn output(program: &str, arguments: &[&str]) -> Result<String> {
    let ran = Command::new(program).args(arguments).kill_on_drop(true).output().await;
    let ran = ran.with_context(|| format!("cannot run {program}"))?;
    ensure!(ran.status.success(), "{program} failed: {ran:?}");
    Ok(String::from_utf8(ran.stdout)?)
}
