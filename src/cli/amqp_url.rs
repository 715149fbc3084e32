//! Where a broker is, and who logs in to it.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

/// `amqp[s]://[user[:password]@]host[:port][/vhost]`, as in RabbitMQ's URI specification.
#[derive(Clone, Debug, PartialEq)]
pub struct AmqpUrl {
    pub tls: bool,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    pub vhost: String,
}

/// It does not cite the port, which is part of the password if that holds a slash.
const NO_PORT: &str = "the port is not a number up to 65535; in a password, write / as %2F";

impl FromStr for AmqpUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (tls, usual_port, rest) = match text.split_once("://") {
            Some(("amqp", rest)) => (false, "5672", rest),
            Some(("amqps", rest)) => (true, "5671", rest),
            _ => return Err("expected amqp://[user:password@]host[:port][/vhost]".into()),
        };
        let (authority, vhost) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, address) = authority.rsplit_once('@').unwrap_or(("guest", authority));
        // Client libraries put options such as `heartbeat` in a query.
        let [address, vhost] =
            [address, vhost].map(|it| it.split_once('?').map_or(it, |(it, _)| it));
        let (user, password) = login.split_once(':').unwrap_or((login, "guest"));
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') => (host, port),
            _ => (address, usual_port),
        };
        let decode = |part: &str, when_empty: &str| match part {
            "" => when_empty.to_owned(),
            _ => percent_decode_str(part).decode_utf8_lossy().into_owned(),
        };
        Ok(Self {
            tls,
            host: decode(host.trim_matches(['[', ']']), "localhost"),
            port: port.parse().map_err(|_| NO_PORT)?,
            user: decode(user, ""),
            password: decode(password, ""),
            vhost: decode(vhost, "/"),
        })
    }
}

/// The address alone, so that no password reaches a report.
impl fmt::Display for AmqpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> String {
        let url: AmqpUrl = text.parse().unwrap();
        format!("{} {} {url} {}", url.user, url.password, url.vhost)
    }

    #[test]
    fn parts_are_decoded_or_take_their_defaults() {
        assert_eq!(parts("amqp://"), "guest guest localhost:5672 /");
        assert_eq!(parts("amqps://h"), "guest guest h:5671 /");
        assert_eq!(parts("amqp://[::1]/"), "guest guest [::1]:5672 /");
        assert_eq!(parts("amqp://a:p%40:s@h:1/%2fv"), "a p@:s h:1 /v");
        assert_eq!(parts("amqp://[::1]:7/v"), "guest guest [::1]:7 v");
        assert_eq!(parts("amqp://h/v?heartbeat=5"), "guest guest h:5672 v");
    }

    #[test]
    fn other_schemes_and_bad_ports_are_refused() {
        assert!("http://h".parse::<AmqpUrl>().is_err());
        assert!("amqp://h:65536".parse::<AmqpUrl>().is_err());
        let error = "amqp://ann:hunter/2@h".parse::<AmqpUrl>().unwrap_err();
        assert!(!error.contains("hunter"), "{error}");
    }
}
