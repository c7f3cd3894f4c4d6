//! What each of libpq's `sslmode`s asks of the server's certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode as Wire;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Address;

weir_core::words! {
    pub(super) enum SslMode {
        Disable = "disable",
        Allow = "allow",
        Prefer = "prefer",
        Require = "require",
        VerifyCa = "verify-ca",
        VerifyFull = "verify-full",
    }
}

pub(super) enum Roots {
    System,
    /// If it exists, the weaker modes check the chain too.
    File(PathBuf),
}

pub(super) fn connector(address: &Address, way: Wire) -> Result<MakeRustlsConnect, String> {
    let is_used = way != Wire::Disable;
    let roots = if is_used { roots(address)? } else { None };
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier {
        roots: roots.map(|roots| {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            (store, roots)
        }),
        checks_name: address.sslmode == SslMode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let config = match address.identity.as_ref().filter(|(certificate, _)| is_used && certificate.exists()) {
        Some((certificate, file)) => {
            let key = PrivateKeyDer::from_pem_file(file)
                .map_err(|_| format!("{} holds no usable key", file.display()))?;
            let config = builder.with_client_auth_cert(certificates(certificate)?, key);
            config.map_err(|error| format!("{}: {error}", certificate.display()))?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(MakeRustlsConnect::new(config))
}

fn roots(address: &Address) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
    let missing = |file: &Path| {
        format!(
            "`sslmode={}` needs root certificates, and there is no {}: set `sslrootcert` to a file or to `system`",
            address.sslmode,
            file.display()
        )
    };
    match &address.roots {
        Some(Roots::System) => Ok(Some(rustls_native_certs::load_native_certs().certs)),
        Some(Roots::File(file)) if file.exists() => certificates(file).map(Some),
        _ if !matches!(address.sslmode, SslMode::VerifyCa | SslMode::VerifyFull) => Ok(None),
        Some(Roots::File(file)) => Err(missing(file)),
        None => Err(missing(Path::new("home folder"))),
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(format!("{} holds no certificate", file.display())),
        found => found.map_err(|error| format!("{}: {error}", file.display())),
    }
}

#[derive(Debug)]
struct Verifier {
    /// With none, any certificate will do: the connection is encrypted, and that is all.
    roots: Option<(RootCertStore, Vec<CertificateDer<'static>>)>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some((store, roots)) = &self.roots {
            let parsed = ParsedCertificate::try_from(own)?;
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                store,
                intermediates,
                now,
                self.algorithms.all,
            ) {
                // A self-signed certificate that is its own root is marked as an authority, which rustls holds
                // against a server. Its dates have been checked by then.
                Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if roots.contains(own) => {
                }
                checked => checked?,
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
