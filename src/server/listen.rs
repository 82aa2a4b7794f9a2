//! Ports: accepting connections within the limit, TLS, and closing so that the last answer arrives.

use std::{io, net::SocketAddr, path::Path, pin::Pin, sync::Arc, time::Duration};

use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
    task::JoinSet,
    time::timeout,
};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use super::{ServeError, limits::Limits};
use crate::formats::{
    diagnostic::{InputError, Origin},
    file,
};

const BACKLOG: u32 = 4096;
/// How many connections past the limit are told so at once. Further ones are only closed.
const REFUSALS: usize = 32;
const LINGER: Duration = Duration::from_secs(1);
const MAX_PEM_BYTES: u64 = 1 << 20;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send {}
impl<S: AsyncRead + AsyncWrite + Send> Stream for S {}

/// A write to it fails once the client has read nothing for the idle limit.
pub(super) type Socket = Pin<Box<dyn Stream>>;

#[derive(Debug, thiserror::Error)]
#[error("the port has its limit of {0} connections; close one, or raise --max-connections")]
pub(super) struct Crowded(usize);

/// A certificate and its key.
#[derive(Clone, Debug)]
pub struct Tls(Arc<ServerConfig>);

impl Tls {
    /// Reads a certificate chain, the server's own first, and its unencrypted private key. Both are PEM.
    ///
    /// # Errors
    /// If either cannot be read, or they do not belong together.
    pub fn from_files(
        certificate: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self, InputError> {
        let certificate = certificate.as_ref();
        let key = key.as_ref();
        let fault = |path: &Path, problem: &str, remedy| {
            Origin::file(&path.display().to_string()).fault(problem, remedy)
        };
        let read = |path| {
            file::read_text(
                path,
                file::open_text(path, file::Encoding::default())?.1,
                MAX_PEM_BYTES,
            )
        };
        let chain = CertificateDer::pem_slice_iter(read(certificate)?.as_bytes())
            .collect::<Result<Vec<_>, _>>();
        let chain = chain
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| {
                fault(
                    certificate,
                    "this holds no certificate",
                    "give a PEM file with BEGIN CERTIFICATE in it",
                )
            })?;
        let secret = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes()).map_err(|_| {
            fault(
                key,
                "this holds no private key",
                "give a PEM file whose key has no passphrase",
            )
        })?;
        #[allow(
            deprecated,
            reason = "the other provider needs more than Rust to build"
        )]
        let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder
                    .with_no_client_auth()
                    .with_single_cert(chain, secret)
            })
            .map_err(|error| {
                fault(
                    key,
                    &format!("this key cannot be used: {error}"),
                    "give the certificate's own key",
                )
            })?;
        Ok(Self(Arc::new(config)))
    }
}

pub(super) struct Port {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Port {
    pub fn bind(address: SocketAddr) -> Result<Self, ServeError> {
        let bind = || {
            let socket = if address.is_ipv4() {
                TcpSocket::new_v4()
            } else {
                TcpSocket::new_v6()
            }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            Ok(Self {
                address: socket.local_addr()?,
                listener: socket.listen(BACKLOG)?,
            })
        };
        bind().map_err(|error| ServeError::Bind(address, error))
    }

    /// Never ends. Each connection's conversation runs as one of `tasks`.
    pub async fn accept<F: Future<Output = ()> + Send + 'static>(
        self,
        limits: &Limits,
        tls: Option<&Tls>,
        tasks: &mut JoinSet<()>,
        converse: impl FnOnce(Socket, Result<(), Crowded>) -> F + Clone + Send + 'static,
    ) {
        let [places, refusals] =
            [limits.connections, REFUSALS].map(|count| Arc::new(Semaphore::new(count)));
        loop {
            while tasks.try_join_next().is_some() {}
            let stream = match self.listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "a connection cannot be accepted");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                }
            };
            let place = Arc::clone(&places).try_acquire_owned();
            let admission = if place.is_ok() {
                Ok(())
            } else {
                Err(Crowded(limits.connections))
            };
            let Ok(place) = place.or_else(|_| Arc::clone(&refusals).try_acquire_owned()) else {
                continue;
            };
            let limits = *limits;
            let tls = tls.cloned();
            let converse = converse.clone();
            tasks.spawn(async move {
                match prepare(stream, &limits, tls).await {
                    Ok(socket) => converse(socket, admission).await,
                    Err(error) => tracing::debug!(%error, "a handshake failed"),
                }
                drop(place);
            });
        }
    }
}

async fn prepare(stream: TcpStream, limits: &Limits, tls: Option<Tls>) -> io::Result<Socket> {
    stream.set_nodelay(true)?;
    // A waiting consumer is silent, so only this finds one whose machine has gone.
    SockRef::from(&stream)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(60)))?;
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(limits.idle));
    let stream = Box::pin(stream);
    Ok(match tls {
        Some(Tls(config)) => {
            Box::pin(timeout(limits.stall, TlsAcceptor::from(config).accept(stream)).await??)
        }
        None => stream,
    })
}

/// Sends `last_words` and closes. Closing with input unread would reset the connection and might lose them.
pub(super) async fn part(mut socket: Socket, last_words: &[u8]) {
    let parting = async {
        socket.write_all(last_words).await?;
        socket.shutdown().await?;
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
    };
    let _ = timeout(LINGER, parting).await;
}
