//! The certificates that HTTP, MQTT and PostgreSQL trust.

use std::sync::{Arc, LazyLock};

use dwellbench_engine::client;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

/// It trusts the authorities of `--tls-ca`, or else the web's.
pub static CLIENT: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    if let Some(pem) = client::trusted() {
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
    } else {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    #[allow(
        deprecated,
        reason = "gRPC uses ring too, and a second library would lengthen the build"
    )]
    let builder =
        ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().expect("ring has these versions");
    builder.with_root_certificates(roots).with_no_client_auth().into()
});

/// Returns advice if the cause of a failed connection is a certificate, which no retry will mend.
pub fn refusal(cause: &str) -> Option<String> {
    let is_certificate = cause.contains("invalid peer certificate");
    is_certificate.then(|| format!("{cause}; --tls-ca names the authority to trust"))
}
