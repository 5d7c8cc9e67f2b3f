//! How the demo reaches its own collector: with the ingest token, and over TLS if that is on.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, SignatureScheme};
use spanwarden_ingest::listen;
use spanwarden_ingest::listen::Tls;
use spanwarden_server::config::{Config, Listen};

/// Longer than the wait for a hold's decision.
const TIMEOUT: Duration = Duration::from_mins(1);

pub struct Client {
    pub http: reqwest::blocking::Client,
    pub otlp: String,
    pub api: String,
}

impl Client {
    pub fn new(config: &Config, bound: Listen, token: &str) -> anyhow::Result<Self> {
        let mut headers = HeaderMap::new();
        headers.insert(AUTHORIZATION, format!("Bearer {token}").parse()?);
        let builder = reqwest::blocking::Client::builder()
            .no_proxy()
            .timeout(TIMEOUT)
            .default_headers(headers);
        let builder = match &config.tls {
            Some(tls) => builder.tls_backend_preconfigured(pinned(tls)?),
            None => builder.tls_certs_only([]),
        };
        Ok(Self {
            http: builder.build()?,
            otlp: config.url_of(bound.otlp_http),
            api: config.url_of(bound.api),
        })
    }
}

fn pinned(tls: &Tls) -> anyhow::Result<rustls::ClientConfig> {
    let crypto = listen::crypto();
    let verifier = OwnCertificate {
        certificate: CertificateDer::from_pem_file(&tls.cert_file)?,
        algorithms: crypto.signature_verification_algorithms,
    };
    Ok(rustls::ClientConfig::builder_with_provider(crypto.into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

/// Trusts the configured certificate and no other. Its names seldom include the local address.
#[derive(Debug)]
struct OwnCertificate {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for OwnCertificate {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if *presented != self.certificate {
            return Err(CertificateError::ApplicationVerificationFailure.into());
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
