use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::{Error, TlsFiles};

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds anywhere in seconds"
)]
pub(super) fn acceptor(TlsFiles { certificate, key }: &TlsFiles) -> Result<TlsAcceptor, Error> {
    let chain =
        CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.map_err(|cause| unusable(certificate, cause))?;
    if chain.is_empty() {
        return Err(unusable(certificate, "it holds no PEM certificate"));
    }
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|cause| unusable(key, cause))?;
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret))
        .map_err(|cause| unusable(key, cause))?;
    Ok(Arc::new(config).into())
}

fn unusable(path: &Path, cause: impl Display) -> Error {
    Error::Tls { path: path.into(), cause: cause.to_string() }
}
