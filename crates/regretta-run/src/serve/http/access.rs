//! Who may talk to a service.

use std::net::{IpAddr, TcpListener, ToSocketAddrs};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{AUTHORIZATION, HOST, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Method};
use sha2::{Digest, Sha256};

use crate::Error;

const TOKEN: &str = "REGRETTA_TOKEN";

pub(super) struct Access {
    /// Digests are compared, so the time that it takes says nothing of the token.
    token: Option<[u8; 32]>,
    is_loopback: bool,
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// Whether a `Host` names this machine. A page can point any other name at it.
fn is_local(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host();
        name.eq_ignore_ascii_case("localhost") || name.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
    })
}

impl Access {
    /// Opens the port, if that is safe.
    pub(super) fn bind(listen: &str) -> Result<(TcpListener, Self), Error> {
        let token = std::env::var_os(TOKEN).map(|token| token.as_encoded_bytes().trim_ascii().to_vec());
        if token.as_ref().is_some_and(|token| token.is_empty() || !token.iter().all(u8::is_ascii_graphic)) {
            return Err(Error::input(format!("{TOKEN} must be ASCII with no spaces, and not empty")));
        }
        let found = listen.to_socket_addrs().ok().map(Vec::from_iter).unwrap_or_default();
        let Some(address) = found.iter().find(|address| address.is_ipv4()).or(found.first()) else {
            return Err(Error::input(format!(
                "--listen needs an address and a port, such as 127.0.0.1:8080; got {listen:?}"
            )));
        };
        let is_loopback = is_loopback(address.ip());
        if !is_loopback && token.is_none() {
            return Err(Error::input(format!(
                "other machines could reach {listen}; listen on a loopback address such as 127.0.0.1, or put a secret in {TOKEN}"
            )));
        }
        let listener = TcpListener::bind(address).map_err(Error::io(Path::new(listen)))?;
        Ok((listener, Self { token: token.map(|token| Sha256::digest(token).into()), is_loopback }))
    }

    /// Why a request may come from another site's page, if it may.
    pub(super) fn foreign(&self, headers: &HeaderMap) -> Option<&'static str> {
        let host = headers.get(HOST).map(|host| host.as_bytes());
        let is_own = |origin: &[u8]| {
            let site = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
            site.zip(host).is_some_and(|(site, host)| site.eq_ignore_ascii_case(host))
        };
        // On other addresses the service cannot know its names, and such a page lacks the token.
        if self.is_loopback && !headers.get_all(HOST).iter().all(|host| is_local(host.as_bytes())) {
            Some("the Host must be localhost or a loopback address; have a proxy send that")
        } else if !headers.get_all(ORIGIN).iter().all(|origin| is_own(origin.as_bytes())) {
            Some("a page of another Origin may not call this service")
        } else {
            None
        }
    }

    /// A browser can send the token only as a password, which lets it read.
    pub(super) fn admits(&self, method: &Method, headers: &HeaderMap) -> bool {
        let Some(token) = self.token else { return true };
        let is_token = |given: &[u8]| token == <[u8; 32]>::from(Sha256::digest(given));
        let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        given.is_some_and(|(scheme, secret)| match &*scheme.to_ascii_lowercase() {
            "bearer" => is_token(secret.trim().as_bytes()),
            "basic" if method.is_safe() => STANDARD
                .decode(secret.trim())
                .is_ok_and(|pair| pair.splitn(2, |&byte| byte == b':').nth(1).is_some_and(is_token)),
            _ => false,
        })
    }
}
