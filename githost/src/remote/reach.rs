//! Which addresses the server may be made to call.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    /// For what the server's operator has named.
    Anywhere,
    /// For what anyone else has.
    Public,
}

impl Reach {
    /// A client that follows no redirect, and calls a name only at the addresses that were checked. An address
    /// that is written out is never looked up, so each URL must also pass [`Self::check`].
    pub fn client(self) -> reqwest::Result<reqwest::Client> {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("git/firetrident-", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(20))
            .read_timeout(config::limits::REMOTE_SILENCE);
        if self == Self::Public { builder.no_proxy().dns_resolver(Arc::new(self)) } else { builder }.build()
    }

    pub fn check(self, url: &Url) -> io::Result<()> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host.parse().map_or(Ok(()), |address| self.admit(host, address))
    }

    pub async fn look_up(self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        let addresses = Vec::from_iter(tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await?);
        addresses.iter().try_for_each(|address| self.admit(host, address.ip())).map(|()| addresses)
    }

    fn admit(self, host: &str, address: IpAddr) -> io::Result<()> {
        let refusal = || {
            io::Error::other(format!(
                "{host} is in a private network, and only the server's operator may name such a host"
            ))
        };
        (self == Self::Anywhere || config::is_public(address)).then_some(()).ok_or_else(refusal)
    }
}

impl Resolve for Reach {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = *self;
        Box::pin(async move { Ok(Box::new(reach.look_up(name.as_str(), 0).await?.into_iter()) as Addrs) })
    }
}
