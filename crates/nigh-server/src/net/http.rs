//! The metrics port: one small HTTP request for each connection.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use crate::engine::Engine;
use crate::metrics;

/// More wait in the backlog, so that this port cannot take the descriptors of clients or the log.
pub(super) const MOST_CONNECTIONS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_REQUEST: usize = 16 << 10;
const MOST_HEADERS: usize = 100;

pub(super) async fn serve_forever(listener: &TcpListener, engine: &Arc<Engine>) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let exchange = tokio::time::timeout(PATIENCE, answer(stream, Arc::clone(engine)));
                tokio::spawn(async move { drop((exchange.await, place)) });
            }
            Err(cause) => super::after_failed_accept(&cause).await,
        }
    }
}

/// The method and the path, or `None` for what is no request of a fair size.
async fn read_request(stream: &mut TcpStream) -> io::Result<Option<(String, String)>> {
    let mut input = Vec::with_capacity(1024);
    while input.len() < LONGEST_REQUEST && stream.read_buf(&mut input).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&input) {
            Ok(httparse::Status::Partial) => {}
            Ok(httparse::Status::Complete(_)) => {
                let path = request.path.and_then(|target| target.split('?').next());
                return Ok(request.method.map(String::from).zip(path.map(String::from)));
            }
            Err(_) => break,
        }
    }
    Ok(None)
}

async fn answer(mut stream: TcpStream, engine: Arc<Engine>) -> io::Result<()> {
    let (method, path) = read_request(&mut stream).await?.unwrap_or_default();
    let (status, body) = match (method.as_str(), path.as_str()) {
        ("", _) => ("400 Bad Request", "this port speaks HTTP\n".into()),
        // It may wait for a shard, and this thread accepts the clients.
        ("GET" | "HEAD", "/metrics") => {
            ("200 OK", tokio::task::spawn_blocking(move || metrics::render(&engine)).await?)
        }
        ("GET" | "HEAD", "/healthz") => ("200 OK", "ok\n".into()),
        ("GET" | "HEAD", "/readyz") => match engine.obstacle() {
            None => ("200 OK", "ready\n".into()),
            Some(obstacle) => ("503 Service Unavailable", format!("{obstacle}\n")),
        },
        ("GET" | "HEAD", _) => ("404 Not Found", "try /metrics, /healthz or /readyz\n".into()),
        _ => ("405 Method Not Allowed", "use GET\n".into()),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n{}",
        body.len(),
        if method == "HEAD" { "" } else { &body }
    );
    stream.write_all(response.as_bytes()).await?;
    stream.shutdown().await?;
    // Closing with input unread would reset the connection, and the response could be lost.
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
}
