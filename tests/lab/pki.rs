//! Certificates, and an HTTP client that trusts them.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use ureq::Agent;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::PATIENCE;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// In PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Good for a server on 127.0.0.1, under the name that kwctl expects too, and for a client.
    pub fn issue(&self) -> Identity {
        let key = KeyPair::generate().unwrap();
        let params =
            CertificateParams::new(["127.0.0.1".into(), "kubernetes.default.svc".into()]).unwrap();
        Identity {
            certificate: params.signed_by(&key, &self.0).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }
}

pub fn client(trusted: Option<&Authority>, identity: Option<&Identity>) -> Agent {
    client_trusting(trusted.map(Authority::pem).as_deref(), identity)
}

/// It uses no proxy and keeps no connection, and an error status is an answer like any other.
#[expect(deprecated, reason = "the other provider needs a much larger C build")]
pub fn client_trusting(authority_pem: Option<&str>, identity: Option<&Identity>) -> Agent {
    let _ = rustls::crypto::ring::default_provider().install_default();
    let certificate = |pem: &str| Certificate::from_pem(pem.as_bytes()).unwrap();
    let roots: Vec<_> = authority_pem.into_iter().map(certificate).collect();
    let identity = identity.map(|identity| {
        let key = PrivateKey::from_pem(identity.key.as_bytes()).unwrap();
        ClientCert::new_with_certs(&[certificate(&identity.certificate)], key)
    });
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&roots))
        .client_cert(identity)
        .build();
    let config = Agent::config_builder()
        .tls_config(tls)
        .proxy(None)
        .http_status_as_error(false);
    config
        .max_idle_connections(0)
        .timeout_global(Some(PATIENCE))
        .build()
        .into()
}
