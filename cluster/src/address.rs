//! A database's address.

use std::net::IpAddr;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use crate::error::explain;
use crate::{Error, Result};

/// One for each host, so at least one.
pub fn parse(url: &str) -> Result<Vec<Config>> {
    let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
    let rest = rest.ok_or_else(|| wrong("is not a PostgreSQL address"))?;
    let (user, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
    let (hosts, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let rest = rest.replace("sslmode=verify-full", "sslmode=require");
    hosts.split(',').map(|host| parse_one(&format!("postgres://{user}{host}{rest}"))).collect()
}

/// Unless the address says otherwise, a connection that leaves the machine is encrypted. A certificate is always checked.
fn parse_one(url: &str) -> Result<Config> {
    let mut config: Config = url.parse().map_err(|cause| wrong(&format!("has an {}", explain(&cause))))?;
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    };
    if config.get_ssl_mode() == SslMode::Prefer {
        let is_local =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(if is_local { SslMode::Disable } else { SslMode::Require });
    }
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    config.application_name("firetrident").target_session_attrs(TargetSessionAttrs::ReadWrite);
    Ok(config)
}

/// The address is not repeated, since it may hold a password.
fn wrong(cause: &str) -> Error {
    Error::Setup(format!("--database {cause}; write one such as postgres://user@host/firetrident"))
}

#[cfg(test)]
mod tests {
    use SslMode::{Disable, Require};

    use super::*;

    #[test]
    fn only_a_local_connection_is_plain_by_default() {
        let modes = |url| Vec::from_iter(parse(url).unwrap().iter().map(Config::get_ssl_mode));
        assert_eq!(modes("postgres://ft@127.0.0.1/ft"), [Disable]);
        assert_eq!(modes("postgres://ft@%2Frun%2Fpostgresql/ft"), [Disable]);
        assert_eq!(modes("postgres://ft:a,b@localhost,db.example:5433/ft"), [Disable, Require]);
        assert_eq!(modes("postgres:///ft?hostaddr=192.0.2.1"), [Require]);
        assert_eq!(modes("postgres://ft@localhost/ft?sslmode=verify-full"), [Require]);
        assert_eq!(modes("postgres://ft@db.example/ft?sslmode=disable"), [Disable]);
    }

    #[test]
    fn a_refusal_never_repeats_the_password() {
        for url in [
            "mysql://ft:hunter2@db/ft",
            "postgres://ft:hunter2@db:port/ft",
            "postgres://ft:hunter2@db/ft?odd=1",
        ] {
            let refusal = parse(url).unwrap_err().to_string();
            assert!(refusal.contains("postgres://user@host") && !refusal.contains("hunter2"), "{refusal}");
        }
    }
}
