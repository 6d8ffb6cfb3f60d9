//! Findings about previews: whether browsers can reach the origins that they get.

use std::net::SocketAddr;
use std::time::Duration;

use berth_shared::methods::{PreviewSetup, Setup};
use procfs::net::TcpState;

use super::finding::{Check, Finding};

const PREVIEWS: Check = Check("previews");
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// Judges the settings of a server on this host.
pub async fn check(setup: &Setup) -> Option<Finding> {
    let previews = setup.previews.as_ref()?;
    if let Some(domain) = &previews.domain {
        return Some(wildcard(domain).await);
    }
    let sockets = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
    let listening = sockets.filter(|it| it.state == TcpState::Listen).map(|it| it.local_address);
    Some(pool(setup, previews, &listening.collect::<Vec<_>>()))
}

async fn wildcard(domain: &str) -> Finding {
    let name = domain.split(':').next().unwrap_or(domain);
    let lookup = tokio::net::lookup_host((format!("doctor.{name}"), 443));
    // Browsers know these names themselves.
    let is_built_in = name == "localhost" || name.ends_with(".localhost");
    if is_built_in || matches!(tokio::time::timeout(LOOKUP_TIMEOUT, lookup).await, Ok(Ok(_))) {
        return PREVIEWS.ok(format!("each gets a subdomain of {domain}"));
    }
    let fix = format!("add a DNS record for *.{name}, or unset `previews.domain` to use ports");
    PREVIEWS.warning(format!("the subdomains of {name} do not resolve here"), fix)
}

/// `listening` has the address of every listening socket on this host.
fn pool(setup: &Setup, previews: &PreviewSetup, listening: &[SocketAddr]) -> Finding {
    let (first, last) = (previews.ports.first, previews.ports.last);
    let own: Vec<SocketAddr> = setup.listen.iter().filter_map(|it| it.parse().ok()).collect();
    let is_own_address = |it: &SocketAddr| own.iter().any(|own| own.ip() == it.ip());
    let count = |holds: &dyn Fn(&SocketAddr) -> bool| {
        let is_held = |port: &u16| listening.iter().any(|it| it.port() == *port && holds(it));
        (first..=last).filter(is_held).count()
    };
    let all = (first..=last).len();
    let is_proxied = previews.listen.is_some()
        || (setup.public_url.is_some() && own.iter().all(|address| address.ip().is_loopback()));
    let in_the_way = count(&|it| it.ip().is_unspecified() && !is_own_address(it));
    let passed = count(&|it| previews.listen.is_some() || !is_own_address(it));
    if previews.listen.is_none() && in_the_way == all {
        let fix = "if it is your proxy, serve with --preview-listen and have it pass them there; \
                   if not, choose other `previews.ports`";
        PREVIEWS.warning(format!("another program has all the ports {first}-{last}"), fix)
    } else if is_proxied && passed < all {
        let message = format!(
            "no proxy on this host listens on {} of the ports {first}-{last}",
            all - passed
        );
        let fix = format!(
            "add previews.conf or previews.Caddyfile of the deploy folder to your proxy; with \
             Tailscale, run `for p in $(seq {first} {last}); do sudo tailscale serve --bg --https=$p $p; done`"
        );
        PREVIEWS.warning(message, fix)
    } else {
        PREVIEWS.ok(format!("each gets one of the ports {first}-{last}, which browsers must reach"))
    }
}
