//! Chooses the proxy for an API server as kubectl does. kube's own choice differs, and it refuses values of
//! `NO_PROXY` that kubectl takes.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result};
use hyper::Uri;
use ipnet::IpNet;

/// `configured` is the kubeconfig's `proxy-url`, and `variable` reads the environment.
pub fn choose(
    server: &Uri,
    configured: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>> {
    if let Some(url) = configured.filter(|url| !url.is_empty()) {
        return parse(url).context("`proxy-url` is not a URL").map(Some);
    }
    let either_case = |name: &str| {
        [name, &name.to_ascii_lowercase()]
            .into_iter()
            .find_map(|name| variable(name).filter(|value| !value.is_empty()))
    };
    let (name, default_port) = if server.scheme_str() == Some("http") {
        ("HTTP_PROXY", 80)
    } else {
        ("HTTPS_PROXY", 443)
    };
    let host = server
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']'])
        .to_ascii_lowercase();
    let port = server.port_u16().unwrap_or(default_port);

    let is_loopback = host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback());
    let exceptions = either_case("NO_PROXY")
        .unwrap_or_default()
        .to_ascii_lowercase();
    if is_loopback
        || exceptions
            .split(',')
            .any(|exception| covers(exception.trim(), &host, port))
    {
        return Ok(None);
    }
    // The value may hold a password, so the error does not quote it.
    either_case(name)
        .map(|url| parse(&url).with_context(|| format!("{name} is not a URL")))
        .transpose()
}

fn parse(url: &str) -> Result<Uri> {
    Ok(if url.contains("://") {
        url.parse()?
    } else {
        format!("http://{url}").parse()?
    })
}

fn covers(exception: &str, host: &str, port: u16) -> bool {
    if exception == "*" {
        return true;
    }
    if let Ok(address) = host.parse::<IpAddr>() {
        return exception.parse() == Ok(address)
            || exception.parse() == Ok(SocketAddr::new(address, port))
            || exception
                .parse()
                .is_ok_and(|range: IpNet| range.contains(&address));
    }
    let domain = exception
        .strip_suffix(&format!(":{port}"))
        .unwrap_or(exception);
    match domain.strip_prefix("*.").or(domain.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => !domain.is_empty() && (host == domain || host.ends_with(&format!(".{domain}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(server: &str, configured: Option<&str>, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| {
            variables
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, value)| value.to_string())
        };
        choose(&server.parse().unwrap(), configured, variable)
            .unwrap()
            .map(|url| url.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_kubectl_reads_it() {
        for (host, exceptions, is_direct) in [
            ("192.0.2.1:6443", "a.example,,192.0.2.1,", true),
            ("192.0.2.1:6443", ",", false),
            ("192.0.2.1:6443", "192.0.2.1:6443", true),
            ("192.0.2.1:6443", "192.0.2.1:443", false),
            ("192.0.2.1:6443", "a.example, 192.0.2.0/24", true),
            ("192.0.2.1:6443", "a.example,*", true),
            ("192.0.2.1:6443", "2.1", false),
            ("[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("[2001:db8::1]", "2001:db8::/32", true),
            ("api.corp.example", "CORP.example", true),
            ("api.corp.example", "*.corp.example:443", true),
            ("api.corp.example", "corp.example:6443", false),
            ("api.corp.example", "orp.example", false),
            ("corp.example", ".corp.example", false),
            ("127.0.0.2:6443", "", true),
            ("[::1]:6443", "", true),
            ("localhost:6443", "", true),
        ] {
            let variables = [
                ("HTTPS_PROXY", "http://proxy.example"),
                ("no_proxy", exceptions),
            ];
            assert_eq!(
                proxy(&format!("https://{host}"), None, &variables).is_none(),
                is_direct,
                "{host} {exceptions}"
            );
        }
    }

    #[test]
    fn a_proxy_needs_no_scheme_and_that_of_the_kubeconfig_always_applies() {
        let variables = [
            ("HTTPS_PROXY", ""),
            ("https_proxy", "proxy.example:3128"),
            ("NO_PROXY", "b.example"),
        ];
        assert_eq!(
            proxy("https://a.example", None, &variables).unwrap(),
            "http://proxy.example:3128/"
        );
        assert_eq!(proxy("http://a.example", None, &variables), None);
        assert_eq!(
            proxy(
                "https://b.example",
                Some("socks5://own.example"),
                &variables
            )
            .unwrap(),
            "socks5://own.example/"
        );
    }
}
